"""Patches lean on names that a framework may change. One that no longer fits stands down, and says so."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from gen_tests.protocol import recorder


def require(owner: object, *dotted_names: str) -> None:
    """Call it before the first change, with every private name that the patch or its wrappers will use."""
    for name in dotted_names:
        functools.reduce(getattr, name.split("."), owner)


@contextlib.contextmanager
def or_stand_down(what: str) -> Iterator[None]:
    """Around the installing of one patch, which must never break the framework's import."""
    try:
        yield
    except (AttributeError, ImportError, LookupError, RuntimeError, TypeError, ValueError) as error:
        recorder.note(f"gen_tests does not know this release, and goes without {what} ({error})")
