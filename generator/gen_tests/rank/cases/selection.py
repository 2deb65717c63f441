"""The cases that the user has asked for: by an expression, as pytest's -k takes it, or by their ids."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping

from gen_tests.protocol import variables


class BadSelection(Exception):
    pass


class Selection:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.expression = environ.get(variables.SELECT, "").strip()
        self._ids_text = environ.get(variables.SELECT_IDS, "")
        self._ids: frozenset[str] | None = None
        self._evaluate: Callable[..., bool] | None = None

    def __bool__(self) -> bool:
        return bool(self.expression or self._ids_text)

    def prepare(self) -> None:
        """Raises BadSelection."""
        if self._ids_text and self._ids is None:
            self._ids = _read_ids(self._ids_text)
        if self.expression and self._evaluate is None:
            self._evaluate = _compile(self.expression)

    def has_id(self, *ids: str) -> bool:
        return self._ids is None or not self._ids.isdisjoint(ids)

    def matches(self, names: Iterable[str]) -> bool:
        """A word of the expression is true if it is part of one of the names, in either case."""
        lowered = [name.lower() for name in names]
        return self._evaluate is None or self._evaluate(lambda word, **_: any(word.lower() in each for each in lowered))

    def nothing_in(self, where: str) -> str:
        if self.expression:
            return f'-k "{self.expression}" selects no case of {where}'
        return f"{where} has none of the selected cases: {', '.join(sorted(self._ids or ())) or 'the list is empty'}"


def _read_ids(text: str) -> frozenset[str]:
    try:
        ids = json.loads(text)
    except ValueError:
        ids = None
    if not isinstance(ids, list) or not all(isinstance(each, str) for each in ids):
        raise BadSelection(f"{variables.SELECT_IDS} is not a JSON list of case ids: {text}")
    return frozenset(ids)


def _compile(expression: str) -> Callable[..., bool]:
    try:
        from _pytest.mark import expression as grammar
    except ImportError:
        raise BadSelection(f"-k needs pytest, which {sys.executable} does not have") from None
    try:
        return grammar.Expression.compile(expression).evaluate
    except (SyntaxError, getattr(grammar, "ParseError", SyntaxError)) as error:
        cause = f"at column {error.offset}: {error.msg}" if isinstance(error, SyntaxError) else error
        raise BadSelection(f'-k "{expression}" is not an expression: {cause}') from None


# Read at once, because the variables are hidden from what the cases start.
wanted = Selection({})


def read() -> None:
    global wanted
    wanted = Selection(os.environ)
