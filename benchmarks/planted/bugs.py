"""The fourteen kinds of bug, and how the ranks try a framework's plantings of them."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

KINDS = {
    1: "Clipping on one tensor-parallel rank only",
    2: "Forward bypasses the data-parallel wrapper",
    3: "A parameter replaced after wrapping",
    4: "The optimizer holds parameters from before wrapping",
    5: "The hundredth all-reduce delivers zeros",
    6: "A wrong mask in a vocabulary-parallel embedding",
    7: "A norm's gradient not summed under sequence parallelism",
    8: "A replicated weight initialised by rank",
    9: "A wrong backward under a right forward",
    10: "Embedding and head come untied",
    11: "The loss divided by the rank's own count of tokens",
    12: "A statistic reduced over the wrong group",
    13: "Replicated weights counted on each rank in the clipping norm",
    14: "Recomputation with another random state",
}


class Planting(NamedTuple):
    kind: int
    ranks: int
    place: str
    """A pattern for the layer or parameter where it is planted. Blank if it is in none."""
    check: Callable[[bool], None]
    """Runs a check on the model with the bug, or on the same model without it."""


plantings: list[Planting] = []


def planted(kind: int, place: str = "", ranks: int = 2):
    return lambda check: plantings.append(Planting(kind, ranks, place, check))


def only_if(condition: bool, patch):
    return patch if condition else contextlib.nullcontext()


def message_of(check: Callable[[], None]) -> str:
    """Blank if the check passes."""
    try:
        check()
    except AssertionError as error:
        return str(error)
    return ""


def write_results(results: object) -> None:
    """Into the folder that the script was given."""
    Path(sys.argv[1], f"{os.environ['GEN_TESTS_RANK']}.json").write_text(json.dumps(results))


def try_all() -> None:
    results = []
    for kind, ranks, place, check in plantings:
        if ranks == int(os.environ["GEN_TESTS_WORLD_SIZE"]):
            sound, buggy = (message_of(functools.partial(check, has_bug)) for has_bug in (False, True))
            results.append({"kind": kind, "place": place, "sound": sound, "buggy": buggy})
    write_results(results)
