"""The architecture page says what the import rules say, and names only files that exist."""

import re

import pytest

from support import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()
RULES = (ROOT / "pyproject.toml").read_text()


def arrays(key):
    """The strings of each array of that name. Python 3.10 has no tomllib."""
    return [re.findall(r'"(.*?)"', body) for body in re.findall(rf"(?ms)^{key} = \[(.*?)\]", RULES)]


def test_the_table_of_packages_has_the_import_linters_layers():
    [layers] = arrays("layers")
    in_rules = [(str(number), package) for number, layer in enumerate(layers, 1) for package in layer.split(" | ")]
    assert sorted(re.findall(r"(?m)^\| (\d+) \| `(\w+)` \|", PAGE)) == sorted(in_rules)


def test_each_forbidden_import_is_stated_for_its_packages():
    in_rules = [sorted(name.removeprefix("gen_tests.") for name in names) for names in arrays("source_modules")]
    on_page = [sorted(re.findall(r"`(\w+)`", names)) for names in re.findall(r"(?m)^- (.*) do not import ", PAGE)]
    assert sorted(on_page) == sorted(in_rules) != []


@pytest.mark.parametrize("package", ["supervisor", "checks"])
def test_a_packages_table_names_files_that_exist(package):
    table = re.search(rf"(?s)\| In `{package}` \|.*?\n\n", PAGE)[0]
    names = re.findall(r"`(\w+(?:\.py|/))`", table)
    folder = ROOT / "generator/gen_tests" / package
    assert names and [name for name in names if not any(folder.rglob(name.rstrip("/")))] == []
