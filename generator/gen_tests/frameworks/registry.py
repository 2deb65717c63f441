"""Every framework that a row can name: ours, and those that other packages add through an entry point."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from gen_tests.base.errors import InputError, suggest
from gen_tests.frameworks.adapter import Adapter
from gen_tests.frameworks.mpi.adapter import MpiAdapter
from gen_tests.frameworks.paddle.adapter import PaddleAdapter
from gen_tests.frameworks.torch.adapter import TorchAdapter

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "gen_tests.frameworks"
# Not found through entry points, since reading those takes a third as long as an empty test. The first is the default.
BUILT_IN = (PaddleAdapter(), TorchAdapter(), MpiAdapter())


@functools.cache
def adapter_for(framework: str) -> Adapter:
    """Raises InputError if there is none, or if it cannot be loaded."""
    for adapter in BUILT_IN:
        if framework in ("", adapter.name):
            return adapter
    if framework not in _entry_points():
        raise InputError(f'unknown framework "{framework}"; {_advice(framework)}')
    entry_point = _entry_points()[framework]
    try:
        adapter = entry_point.load()()
    except Exception as error:
        raise InputError(f"the adapter of {framework}, {entry_point.value}, cannot be loaded: {error!r}") from None
    if not isinstance(adapter, Adapter) or adapter.name != framework:
        raise InputError(f'{entry_point.value} must be a subclass of gen_tests.frameworks.Adapter named "{framework}"')
    return adapter


def adapters_with(framework: str) -> list[Adapter]:
    """Those that a test of this framework may meet."""
    return list(dict.fromkeys([*BUILT_IN, adapter_for(framework)]))


def _advice(framework: str) -> str:
    meant = next((adapter.name for adapter in BUILT_IN if framework in adapter.nicknames), framework)
    return suggest(meant, [*(adapter.name for adapter in BUILT_IN), *_entry_points()])


@functools.cache
def _entry_points() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {each.name: each for each in entry_points(group=ENTRY_POINT_GROUP)}
