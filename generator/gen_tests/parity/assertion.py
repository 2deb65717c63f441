"""One comparison, from its empty folder to its verdict."""

import math
import os
import shutil
import tempfile
import unittest
from pathlib import Path
from typing import TYPE_CHECKING

from gen_tests.outcome import Outcome
from gen_tests.parity.sides import Command, Script, run
from gen_tests.supervisor.entry import client

if TYPE_CHECKING:
    from gen_tests.parity.results import Numbers

# unittest leaves this module's frames out of a failure's traceback.
__unittest = True


def assert_parity(
    candidate: Script | Command,
    reference: Script | Command,
    *,
    stride: int = 1,
    atol: float = 1e-6,
    rtol: float = 0,
    timeout: float | None = None,
) -> None:
    """Run both sides, and require `abs(candidate[::stride] - reference) <= atol + rtol * abs(reference)`.

    Each side runs in an empty folder, for at most `timeout` seconds. Those folders lie in the working directory,
    and are kept only after a failure. If a side skips, this raises unittest.SkipTest.
    """
    _check_arguments((candidate, reference), stride, atol, rtol, timeout)
    # NumPy is imported here, since most users of gen_tests.testing do not need it.
    from gen_tests.parity.compare import assert_close

    folder = Path(tempfile.mkdtemp(prefix="parity-", dir=os.getcwd()))
    try:
        ours = _numbers_from(candidate, folder / "candidate", timeout)
        theirs = _numbers_from(reference, folder / "reference", timeout)
        assert_close(ours, theirs, stride, atol, rtol, folder / "mismatch.svg")
    except AssertionError as error:
        raise AssertionError(f"{error}\nThe logs and results are in {folder}") from None
    except unittest.SkipTest:
        shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)


def _check_arguments(sides: tuple[object, ...], stride: int, atol: float, rtol: float, timeout: float | None) -> None:
    for side in sides:
        if not isinstance(side, Script | Command):
            raise TypeError(f"a side is {side!r}; pass Script(path, ranks) or Command(words)")
    if not isinstance(stride, int) or stride < 1:
        raise ValueError(f"stride is {stride!r}; pass a whole number from 1 up")
    for name, tolerance in (("atol", atol), ("rtol", rtol)):
        if not 0 <= tolerance < math.inf:
            raise ValueError(f"{name} is {tolerance!r}; pass a finite number from 0 up")
    client.check_timeout(timeout)


def _numbers_from(side: Script | Command, folder: Path, timeout: float | None) -> "Numbers":
    from gen_tests.parity.results import read_numbers

    name = folder.name
    folder.mkdir()
    path = Path(os.path.normpath(folder / side.result))
    if os.path.lexists(path):
        raise AssertionError(f"the {name}'s result {path} exists before it has run; remove what an earlier run left")
    try:
        outcome = run(side, folder, timeout)
    finally:
        # A result with a fixed path would be in the way of the other side, and of the next run.
        if folder not in path.parents and path.is_file():
            path = Path(shutil.move(path, folder / path.name))
    if outcome.status == Outcome.SKIPPED:
        raise unittest.SkipTest(f"the {name} skipped: {outcome.cause}")
    if outcome.status != Outcome.PASSED:
        raise AssertionError(f"the {name} {outcome.status}: {outcome.report}")
    if not path.exists():
        raise AssertionError(f"the {name} ended without writing {path}")
    return read_numbers(path)
