"""Telling a module that is written for a launcher. It is a guess, and so only ever a proposal."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from gen_tests.frameworks.habits import Habits

USUAL_RANKS = 2
# The names with which a module starts its ranks itself, or only pretends to have some.
_OWN_RANKS = re.compile(
    r"spawn\w*|start_processes|Process|Pool|\w*PoolExecutor|Popen|subprocess|(elastic_)?launch|FakeStore|with_comms"
    r"|Multi(Proc|Threaded)\w*Test\w*|DTensor\w*Test\w*|FSDPTest\w*|Distributed\w*Test\w*"
    r"|TestMultiple\w+|Test\w*Dist\w*Base"
)
_TOLD_ITS_RANK = {"rank", "world_size", "store", None}  # None is **arguments


def sign_in(module: ast.Module, conftests: Sequence[ast.Module], habits: Habits) -> str:
    """What shows that it expects to be a rank. Blank if nothing does."""
    own = list(ast.walk(module))
    nodes = own + [node for each in conftests for part in _in_effect(each, own) for node in ast.walk(part)]
    if any(_OWN_RANKS.fullmatch(_last_name(node)) for node in nodes):
        return ""
    mentions = [node for node in nodes if isinstance(node, ast.Constant) and node.value in habits.rank_variables]
    reads = {key: node for node in nodes if (key := _key_read_by(node)) in mentions}
    if len(reads) < len(mentions):
        return ""  # it sets one of them
    told = [node.func for node in nodes if isinstance(node, ast.Call) and _is_told_its_rank(node)]
    names = [node for node in nodes if isinstance(node, ast.Name | ast.Attribute)]
    joins = {node: found[1] for node in names if (found := re.search(rf"\b({habits.joins})$", ast.unparse(node)))}
    if joins:
        has_a_world_of_its_own = not reads and any(node in told for node in joins)
        return "" if has_a_world_of_its_own else f"it uses {next(iter(joins.values()))}"
    needed = [node for node in reads.values() if isinstance(node, ast.Subscript)]
    asks_first = any(isinstance(node, ast.Compare) for node in reads.values())
    return f"it reads {ast.unparse(needed[0])}" if needed and not asks_first else ""


def size_in(text: str, habits: Habits) -> int:
    sizes = [int(each) for each in re.findall(habits.size_in_text, text) if 1 < int(each) <= 64]
    return sizes[0] if sizes else USUAL_RANKS


def _in_effect(conftest: ast.Module, of_the_module: list[ast.AST]) -> list[ast.stmt]:
    """Without the fixtures that the module does not ask for, and the functions that nothing in effect names."""
    functions = {each.name: each for each in conftest.body if isinstance(each, ast.FunctionDef)}
    parts = [each for each in conftest.body if not isinstance(each, ast.FunctionDef | ast.Import | ast.ImportFrom)]
    wanted = [name for name, each in functions.items() if name.startswith("pytest_") or _is_autouse(each)]
    wanted += [node.arg for node in of_the_module if isinstance(node, ast.arg)]
    wanted += [node.value for node in of_the_module if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    while wanted:
        if function := functions.pop(wanted.pop(), None):
            parts.append(function)
            wanted += [node.arg if isinstance(node, ast.arg) else _last_name(node) for node in ast.walk(function)]
    return parts


def _is_autouse(function: ast.FunctionDef) -> bool:
    return any("autouse=True" in ast.unparse(each) for each in function.decorator_list)


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _key_read_by(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        return node.slice
    if isinstance(node, ast.Call) and node.args and _last_name(node.func) in ("get", "getenv", "setdefault"):
        return node.args[0]
    return node.left if isinstance(node, ast.Compare) else None


def _is_told_its_rank(call: ast.Call) -> bool:
    return any(keyword.arg in _TOLD_ITS_RANK for keyword in call.keywords)
