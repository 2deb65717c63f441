"""Acting on a package once it has been imported, without importing it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # the start-up hook imports this, and typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_waiting: dict[str, list[Callable[[], None]]] = {}


def once_imported(package: str, function: Callable[[], None]) -> None:
    if package in sys.modules:
        function()
        return
    _waiting.setdefault(package, []).append(function)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    """Leaves the finding to the others, and calls those who wait for a package once it has loaded."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(_Finder) + 1 :]
        specs = (finder.find_spec(name, path) for finder in later_finders if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a loader may serve other modules too
                    for function in _waiting.pop(name, ()):
                        function()

            spec.loader.exec_module = execute_and_tell  # type: ignore[method-assign]
        return spec
