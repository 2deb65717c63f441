"""Read the numbers that one side wrote."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
_read_array: Callable[..., Any] = np.lib.format.read_array  # older NumPy leaves it untyped


def read_numbers(path: Path) -> Numbers:
    """All of them, flattened. Anything but one or more finite numbers is an AssertionError."""
    try:
        numbers = _read_npy(path) if path.suffix == ".npy" else _read_text(path)
    except OSError as error:
        raise AssertionError(f"{path}: {error.strerror}") from None
    if not numbers.size:
        raise AssertionError(f"{path} holds no numbers")
    unusable = np.flatnonzero(~np.isfinite(numbers))
    if unusable.size:
        raise AssertionError(
            f"{path}: value {unusable[0]} is {numbers[unusable[0]]}; {unusable.size} of {numbers.size} are not finite"
        )
    return numbers


def _read_npy(path: Path) -> Numbers:
    try:
        with path.open("rb") as file:
            array: NDArray[Any] = _read_array(file, allow_pickle=False)
            if file.read(1):
                raise AssertionError(f"{path} goes on after its first array; save all values as one array")
    except ValueError as error:
        raise AssertionError(f"{path} is not a .npy file of numbers: {error}") from None
    if array.dtype == np.uint16:
        raise AssertionError(f"{path} holds uint16, which is how Paddle exports the bits of bfloat16; save float32")
    if array.dtype.kind not in "biuf":
        raise AssertionError(f"{path} holds {array.dtype}, not real numbers")
    return array.astype(np.float64).ravel()


def _read_text(path: Path) -> Numbers:
    # Not np.loadtxt: it wants rows of one length and one separator.
    numbers = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line_number, line in enumerate(file, 1):
            for word in line.partition("#")[0].replace(",", " ").split():
                try:
                    numbers.append(float(word))
                except ValueError:
                    raise AssertionError(f"{path}:{line_number}: {word[:40]!r} is not a number") from None
    return np.array(numbers, np.float64)
