"""Reading a stored JSON record, which may be cut, empty or from another release."""

from __future__ import annotations

import json
from typing import Any

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.base.files import PathLike

_LATEST_TIME = 1e11  # also keeps out NaN, and what no date can show

# A shape is a type, a list of one shape, a dict of shapes by key, or (shape, None) for what may be absent.
TEXT, NUMBER, COUNT, FLAG = (str, None), (float, None), (int, None), (bool, None)


class DamagedError(Exception):
    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.diagnostic = Diagnostic(path, None, "this record is damaged; copy it again, or run ctest again")


def read(path: PathLike, known_format: int, shape: dict[str, Any]) -> dict[str, Any]:
    """Its fields, without those that are null. Raises InputError for a newer format."""
    try:
        with open(path, "rb") as file:
            record = json.load(file)
    except (ValueError, RecursionError):
        raise DamagedError(path) from None
    if _fits(record, {"format": int}) and record["format"] > known_format:
        raise InputError(Diagnostic(path, None, f"this has format {record['format']}; upgrade gen_tests to read it"))
    if not _fits(record, {"format": int, **shape}):
        raise DamagedError(path)
    return {key: value for key, value in record.items() if value is not None}


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, tuple):
        if value is None:
            return True
        shape = shape[0]
    if shape is float:
        return type(value) in (int, float) and abs(value) < _LATEST_TIME
    if isinstance(shape, type):
        return isinstance(value, shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    return isinstance(value, dict) and all(_fits(value.get(key), each) for key, each in shape.items())
