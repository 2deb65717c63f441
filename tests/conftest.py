import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support", "scenario_runs")

import tiers  # noqa: E402
from support import Project  # noqa: E402

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("quick")


def pytest_configure(config):
    is_a_selection = config.args_source is config.ArgsSource.ARGS or config.option.keyword
    if config.option.markexpr == "not slow" and not is_a_selection:
        config.option.markexpr = "not slow and not thorough"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    here = Path(__file__).parent
    for marker, paths in (("thorough", tiers.THOROUGH), ("runner", tiers.RUNNER)):
        assert [path for path in paths if not (here / path).exists()] == [], "tiers.py names what is gone"
        for item in items:
            if marker == "runner" and item.path in [here / path for path in tiers.COMPILED]:
                continue
            if any(item.path.is_relative_to(here / path) for path in paths) and not item.get_closest_marker("slow"):
                item.add_marker(marker)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def module_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="module")
def short_temporary():
    """For TMPDIR. The runner passes over one whose path leaves no room for a socket's name."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)
