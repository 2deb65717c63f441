"""What the scripts of scenarios share: each rank writes down how each scenario has ended."""

import contextlib
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

RANK, SIZE = int(os.environ["GEN_TESTS_RANK"]), int(os.environ["GEN_TESTS_WORLD_SIZE"])
_verdicts = {}


@contextlib.contextmanager
def scenario(name, *fault):
    """`fault` is something to replace for the while, and its replacement."""
    _verdicts[name] = "passed"
    with mock.patch(*fault) if fault else contextlib.nullcontext():
        try:
            yield
        except (AssertionError, ValueError, TypeError) as error:
            _verdicts[name] = f"{type(error).__name__}: {error}"


def with_change(pair, change):
    """A pair whose parallel model has had `change` applied."""

    def parallel():
        change(network := pair.parallel())
        return network

    return replace(pair, parallel=parallel)


def write_verdicts():
    Path(sys.argv[1], f"{RANK}.json").write_text(json.dumps(_verdicts))
