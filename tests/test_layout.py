"""The rules of docs/architecture.md that the import linter cannot see."""

import ast
import re
from collections import Counter

from support import ROOT

PACKAGE = ROOT / "generator/gen_tests"
SOURCES = {path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


def strings():
    for path, tree in SOURCES.items():
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                yield path, node.value


def test_a_module_that_is_started_or_imported_by_its_name_lies_below():
    layers = re.findall(r'"(.*)"', re.search(r"(?s)layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text())[1])
    depth = {package: number for number, layer in enumerate(layers) for package in layer.split(" | ")}
    named = [(path, text) for path, text in strings() if re.fullmatch(r"gen_tests(\.\w+){2,}", text)]
    assert len(named) > 5
    for path, name in named:
        parts = name.split(".")[1:]
        assert PACKAGE.joinpath(*parts).with_suffix(".py").is_file(), name
        assert depth[parts[0]] >= depth[path.parts[0].removesuffix(".py")], (path, name)


def test_private_variables_are_declared_in_one_place():
    assert {str(path) for path, text in strings() if "_GEN_TESTS_" in text} == {"protocol/variables.py"}


def test_paddles_conventions_lie_behind_its_adapter():
    runner = ("supervisor", "forkserver", "rank", "own_ranks", "simulated_starts", "hook", "base")
    words = r"FLAGS_|GLOG_|_deprecated|dist_test|PADDLE_|paddle\."
    assert [(path, text) for path, text in strings() if path.parts[0] in runner and re.search(words, text)] == []


def test_names_that_once_meant_several_things_mean_one():
    classes = Counter(node.name for tree in SOURCES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [
        name for name in ("Verdict", "Kind", "Call", "Group", "Case", "Output", "Result") if classes[name] > 1
    ] == []
