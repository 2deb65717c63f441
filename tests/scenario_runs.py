"""Running a script of scenarios on ranks, and what their verdicts look like."""

import json
from pathlib import Path

from gen_tests.testing import launch

PASSED = "^passed$"


def results_of(script, framework, sizes, tmp_path_factory):
    """One for each number of ranks. All ranks must have the same."""
    for ranks in sizes:
        folder = tmp_path_factory.mktemp("verdicts")
        launch(Path(__file__).parent / "checks" / script, ranks, [folder], {"GEN_TESTS_DEVICE": "cpu"}, 280, framework)
        first, *others = (json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks))
        assert others == [first] * (ranks - 1)
        assert "fault in gen_tests" not in json.dumps(first)
        yield first


def wrong(phase, name, second_line="", step=1, ranks=r"ranks? \d"):
    """A pattern for a failure's first two lines."""
    first_line = rf"step {step}, {phase}: {name} is the first wrong \w+, (just \w+ \S+, )?on {ranks}"
    return rf"^AssertionError: {first_line}.*\n  .*{second_line}"
