"""What the text of a test module shows, without running it."""

from __future__ import annotations

import ast
import re
import warnings
from pathlib import Path

from gen_tests.frameworks.adapter import Adapter
from gen_tests.frameworks.registry import BUILT_IN

_RUNNERS = re.compile(
    r"((sys\.exit|exit|raise SystemExit)\()?"
    r"((unittest\.)?main\((verbosity=\d)?\)|pytest\.main\(\[('-[vqsx]+', )*__file__(, '-[vqsx]+')*\]\))\)?"
    r"|import (pytest|sys|unittest)"
)


def parsed(path: Path) -> ast.Module | None:
    """None if Python could not compile it either, which its test will then say."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        return None


def frameworks_of(module: ast.Module) -> list[Adapter]:
    """Those that it imports."""
    names = [alias.name for node in ast.walk(module) if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in ast.walk(module) if isinstance(node, ast.ImportFrom) and not node.level]
    packages = {name.partition(".")[0] for name in names}
    return [adapter for adapter in BUILT_IN if adapter.package.partition(".")[0] in packages]


def defines_cases(module: ast.Module) -> bool:
    """Or takes them from elsewhere, as a subclass or an import may."""
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and re.match("test|load_tests$", node.name):
            return True
        if isinstance(node, ast.ClassDef) and "Test" in " ".join([node.name, *map(ast.unparse, node.bases)]):
            return True
        if isinstance(node, ast.ImportFrom) and any(_may_be_a_case(each.name) for each in node.names):
            return True
        if isinstance(node, ast.Name) and node.id in ("globals", "pytest"):
            return True
    return any(isinstance(each, ast.Assign) and _may_be_a_case(ast.unparse(each.targets[0])) for each in module.body)


def _may_be_a_case(name: str) -> bool:
    return name != "TestCase" and re.search(r"^(test_|Test|\*)|Tests?$", name) is not None


def is_a_script(module: ast.Module) -> bool:
    """Whether running it does more than define things."""
    return any(isinstance(node, ast.Call | ast.Assert) for each in module.body for node in _run_at_once(each))


def _run_at_once(statement: ast.stmt) -> list[ast.AST]:
    is_a_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Assign)
    return [] if is_a_definition else list(ast.walk(statement))


def main_blocks(module: ast.Module) -> list[ast.If]:
    return [each for each in module.body if isinstance(each, ast.If) and "__main__" in ast.unparse(each.test)]


def main_feeds_its_tests(module: ast.Module) -> bool:
    """Whether its test functions get their arguments from its own code, and so not from fixtures."""
    functions = {each.name: each for each in module.body if isinstance(each, ast.FunctionDef)}
    tests = {name for name in functions if name.startswith("test")}
    starts = [*main_blocks(module), *([functions["main"]] if "main" in functions else [])]
    calls = [node for each in starts for node in ast.walk(each) if isinstance(node, ast.Call)]
    fed = {ast.unparse(call.func) for call in calls if call.args or call.keywords}
    return any(not functions[name].decorator_list for name in tests & fed) and bool(main_blocks(module))


def main_does_more(module: ast.Module) -> bool:
    """Than call its tests, or some runner of them."""
    runner = r"(\w+\.)+main|(\w+\.)*(run_tests|test\w*|exit)|SystemExit" + ("" if _has_own_main(module) else "|main")
    calls = [node for block in main_blocks(module) for node in ast.walk(block) if isinstance(node, ast.Call)]
    return not all(re.fullmatch(runner, ast.unparse(call.func)) for call in calls)


def main_only_runs_its_cases(module: ast.Module) -> bool:
    """Whether importing it, and running its cases, leaves out nothing that running it as a script does."""
    statements = [ast.unparse(statement) for block in main_blocks(module) for statement in block.body]
    return bool(statements) and all(map(_RUNNERS.fullmatch, statements)) and not _has_own_main(module)


def _has_own_main(module: ast.Module) -> bool:
    return any(isinstance(each, ast.FunctionDef) and each.name == "main" for each in module.body)
