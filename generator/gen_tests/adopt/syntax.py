"""A CMake file as statements, each under the guards that lead to it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cmake_parser import ast, parse_raw
from cmake_parser.error import CMakeParseError

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.testlist import conditions
from gen_tests.testlist.conditions import MAX_DEPTH

_BLOCKS = ("if", "foreach", "while", "function", "macro", "block")


class Guard(NamedTuple):
    condition: str
    holds: bool = True

    def __str__(self) -> str:
        if self.holds:
            return self.condition
        return f"NOT {self.condition}" if re.fullmatch(r"\w+", self.condition) else f"NOT ({self.condition})"


@dataclass(eq=False)
class Statement:
    """A command, a comment (named `#`), or a block with its inner statements, from its opening to its end."""

    name: str
    words: list[str]  # as written
    line: int
    start: int
    end: int
    guards: tuple[Guard, ...] = ()
    inner: list[Statement] = field(default_factory=list)
    head_end: int = 0  # of a block's opening command
    is_plain: bool = True  # no two arguments touch, as in the old form A="b c"

    def walk(self) -> Iterator[Statement]:
        yield self
        for statement in self.inner:
            yield from statement.walk()

    def outside_loops(self) -> Iterator[Statement]:
        """What runs at most once, as its guards say."""
        if self.name != "if":
            yield self
        else:
            for statement in self.inner:
                yield from statement.outside_loops()

    def code(self) -> tuple[object, ...]:
        """Equal for statements that differ only in layout and comments."""
        return tuple((each.name, *each.words) for each in self.walk() if each.name != "#")


def parse(path: Path, text: str) -> list[Statement]:
    try:
        flat = [_statement(text, node) for node in parse_raw(text)]
    except RecursionError:
        raise InputError(
            Diagnostic(path, None, f"parentheses are nested more than {MAX_DEPTH} deep; flatten them")
        ) from None
    except CMakeParseError as error:
        line = re.search(r"at line ([0-9]+)", str(error))
        cause = str(error).partition(" at line")[0].lower()
        raise InputError(Diagnostic(path, line and int(line[1]), f"this is not CMake ({cause}); repair it")) from None
    top: list[Statement] = []
    blocks: list[Statement] = []
    guards: list[list[Guard]] = []  # of each open block
    for statement in flat:
        if statement.name in ("elseif", "else") or statement.name.removeprefix("end") in set(_BLOCKS) - {
            statement.name
        }:
            opening = "if" if statement.name.startswith("else") else statement.name.removeprefix("end")
            if not blocks or blocks[-1].name != opening:
                raise InputError(Diagnostic(path, statement.line, f"{statement.name}() has no {opening}(); remove it"))
            if statement.name.startswith("end"):
                blocks.pop().end = statement.end
                guards.pop()
                continue
            guards[-1][-1] = guards[-1][-1]._replace(holds=False)
            guards[-1] += [Guard(conditions.join(statement.words))] * (statement.name == "elseif")
        statement.guards = tuple(guard for each in guards for guard in each)
        (blocks[-1].inner if blocks else top).append(statement)
        if len(blocks) > MAX_DEPTH or _depth_of_parentheses(statement.words) > MAX_DEPTH:
            problem = f"this is nested more than {MAX_DEPTH} deep, which adopt does not follow; flatten it"
            raise InputError(Diagnostic(path, statement.line, problem))
        if statement.name in _BLOCKS:
            blocks.append(statement)
            guards.append([Guard(conditions.join(statement.words))] if statement.name == "if" else [])
    if blocks:
        raise InputError(Diagnostic(path, blocks[-1].line, f"{blocks[-1].name}() is not closed; add its end"))
    return top


def _depth_of_parentheses(words: list[str]) -> int:
    return max(itertools.accumulate((word == "(") - (word == ")") for word in words), default=0)


def without(text: str, statements: Iterable[Statement]) -> str:
    """The text with these statements cut out, and the lines that they leave empty."""
    pieces, position = [], 0
    for statement in sorted(statements, key=lambda each: each.start):
        if statement.start >= position:
            pieces.append(text[position : statement.start])
            position = statement.end
    return re.sub(r"(?m)^[ \t]*\0[\0 \t]*(?:\n|\Z)\n*", "", "\0".join([*pieces, text[position:]])).replace("\0", "")


def _statement(text: str, node: ast.Command | ast.Comment) -> Statement:
    start, end = node.span.start, node.span.stop
    line = text.count("\n", 0, start) + 1
    if isinstance(node, ast.Comment):
        return Statement("#", [node.comment], line, start, end)
    tokens = [token for token in node.args if token.kind != "COMMENT"]
    values = [token for token in tokens if token.kind not in ("LPAREN", "RPAREN")]
    is_plain = all(left.span.stop < right.span.start for left, right in itertools.pairwise(values))
    is_plain &= all(token.kind != "BRACKETED" for token in values)
    words = [text[token.span] for token in tokens]
    return Statement(node.identifier.lower(), words, line, start, end, head_end=end, is_plain=is_plain)
