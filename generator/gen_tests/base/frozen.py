"""`dataclass`, for the frozen dataclasses that every test imports.

The standard decorator compiles six methods for each class, which for our fifty is a fifth of an empty test's time.
This one compiles only __init__, and lets the classes share the rest. To mypy it is the standard one.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

__all__ = ["dataclass"]


def _set_once(self: Any, name: str, value: object) -> None:
    if name in vars(self) or name not in self.__dataclass_fields__:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    vars(self)[name] = value


def _refuse_to_delete(self: Any, name: str) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot delete field {name!r}")


def _equals(self: Any, other: object) -> Any:
    return vars(self) == vars(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(tuple(vars(self).values()))


def _describe(self: Any) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
    return f"{type(self).__name__}({fields})"


if TYPE_CHECKING:
    from dataclasses import dataclass
else:

    def dataclass(*, frozen: bool, kw_only: bool = False) -> Any:
        assert frozen, "use the standard decorator"

        def decorate(kind: type) -> type:
            kind.__doc__ = kind.__doc__ or kind.__name__  # or one is made up, from a slow look at __init__
            kind.__setattr__, kind.__delattr__ = _set_once, _refuse_to_delete
            kind.__eq__, kind.__hash__, kind.__repr__ = _equals, _hash, _describe
            return dataclasses.dataclass(kind, repr=False, eq=False, kw_only=kw_only)

        return decorate
