"""Our dataclasses and enums as one line of JSON, and back. A message can name no class but those declared here."""

from __future__ import annotations

import enum
import json
from typing import Any, TypeVar

from gen_tests.outcome import Outcome

_Expected = TypeVar("_Expected")
_TYPE_KEY = "$"
_CLASSES: dict[str, type] = {Outcome.__name__: Outcome}
# Bound now, since a test may mock json.
_dumps = json.JSONEncoder().encode


def declare(*classes: type) -> None:
    """Called by the module that defines them."""
    for each in classes:
        assert each.__name__ not in _CLASSES, f"two messages are called {each.__name__}"
        _CLASSES[each.__name__] = each


def encode(message: object) -> bytes:
    return _dumps(_tagged(message)).encode() + b"\n"


def decode(line: bytes | str, expected: type[_Expected]) -> _Expected:
    """Raises ValueError for anything but a whole message of the expected type."""
    try:
        message = json.loads(line, object_hook=_untagged)
    except (TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"not a message of this release: {error}") from None
    if not isinstance(message, expected):
        raise ValueError(f"expected a {expected.__name__}, not a {type(message).__name__}")
    return message


def _tagged(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return {_TYPE_KEY: type(value).__name__, "value": value.value}
    if hasattr(value, "__dataclass_fields__"):
        return {_TYPE_KEY: type(value).__name__} | {name: _tagged(each) for name, each in vars(value).items()}
    if isinstance(value, list | tuple):
        return [_tagged(each) for each in value]
    if isinstance(value, dict):
        return {name: _tagged(each) for name, each in value.items()}
    return value


def _untagged(fields: dict[str, Any]) -> Any:
    if _TYPE_KEY not in fields:
        return fields
    # The events that an earlier release has stored have a module before the name.
    return _CLASSES[fields.pop(_TYPE_KEY).rpartition(":")[2]](**fields)
