"""The reference pages name all that is public, and their examples work."""

import argparse
import importlib
import re
import sys

import pytest

from gen_tests import model, testing
from gen_tests.cli.main import COMMANDS
from gen_tests.testlist.reader import parse_list
from support import ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
VARIABLE = re.compile(r"\bGEN_TESTS_[A-Z_]+")
# Generated files hold these, so they cannot take the leading underscore of other internal names.
INTERNAL_CMAKE_NAMES = {"GEN_TESTS_ASSUME_GPU", "GEN_TESTS_SUPERVISED"}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_the_columns_are_those_of_the_model():
    assert "\n".join(f"| `{column}` | {facts.meaning} |" for column, facts in model.COLUMNS.items()) in page("lists")


@pytest.mark.parametrize("command", ["generate", *COMMANDS])
def test_every_flag_is_there(command):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"gen_tests.cli.{command}").add_arguments(parser)
    section = re.search(rf"(?ims)^## {command}$(.*?)^## ", page("commands"))[1]
    flags = re.findall(r"\[(-[\w-]+)", parser.format_usage())
    assert flags and [flag for flag in flags if not re.search(rf"[`\[]{flag}\b", section)] == []


def test_one_page_has_every_public_name():
    checks = pytest.importorskip("gen_tests.checks")
    cmake_commands = [path.stem for path in (ROOT / "cmake").glob("[a-z]*.cmake")]
    names = [*testing.__all__, *checks.__all__, *COMMANDS, *model.COLUMNS, *cmake_commands]
    assert [name for name in names if f"`{name}`" not in page("interface")] == []


def test_that_page_has_the_variables_of_the_code_and_no_others():
    sources = [*(ROOT / "generator").rglob("*.py"), *(ROOT / "cmake").rglob("*.cmake*")]
    in_code = {name for path in sources for name in VARIABLE.findall(path.read_text())}
    assert set(VARIABLE.findall(page("interface"))) == in_code - INTERNAL_CMAKE_NAMES


def test_the_readme_names_every_page():
    index = (ROOT / "README.md").read_text().partition("## The manual")[2]
    assert [path.name for path in (ROOT / "docs").glob("*.md") if f"(docs/{path.name})" not in index] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_and_lists(path):
    text = path.read_text()
    for target, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.is_file()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    for example in re.findall(r"(?s)```csv\n(.*?)```", text):
        testlist = parse_list(model.TestList(path), example, require_files=False)
        assert testlist.rows and not testlist.has_errors


def test_the_example_of_a_check_passes(tmp_path):
    pytest.importorskip("paddle")
    (tmp_path / "example.py").write_text(re.search(r"(?s)```python\n(.*?)```", page("checks"))[1] + "unittest.main()")
    assert "passed: 2 run, 0 skipped" in run(sys.executable, "-m", "gen_tests", "launch", tmp_path / "example.py")
