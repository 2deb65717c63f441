"""What a warm parent has imported, and whether a rank's own import would have given the same."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from gen_tests.base.reading import text_or_blank
from gen_tests.forkserver import plugins
from gen_tests.forkserver.channel import StartRank
from gen_tests.forkserver.cold import ColdStart
from gen_tests.frameworks.adapter import Adapter

_DEVICE_FILES = ("/dev/nvidia", "/dev/kfd", "/dev/dri", "/dev/xpu")


class Preloaded:
    def __init__(self, adapter: Adapter, has_pytest: bool, blocked_plugins: list[str] | None) -> None:
        """Imports the framework, and takes note of all that the import has read. Raises ColdStart."""
        self.adapter = adapter
        self.env_at_start = dict(os.environ)
        started, misses = time.time_ns(), _Misses()
        gc.disable()  # nothing that an import allocates is garbage
        sys.meta_path.append(misses)
        _import_test_runners(adapter.package, has_pytest, blocked_plugins)
        with tempfile.TemporaryFile() as output:
            with _output_into(output.fileno()), _variables_read() as self._variables_read:
                _import(adapter.package)
            output.seek(0)
            self.output = output.read()
        sys.meta_path.remove(misses)
        if left := _left_behind():
            raise ColdStart(f"the import of {adapter.package} leaves {left}")
        self._missing = misses.names
        self._stamps = {path: _stamp(path) for path in _loaded_files()}
        for path, stamp in self._stamps.items():
            if stamp and started < stamp[0] <= time.time_ns():
                self._stamps[path] = None  # we may have the old text
        self.module_names = set(sys.modules)
        # A collection in a fork would touch, and so copy, every page of these objects.
        gc.freeze()
        gc.enable()

    def changed_file(self) -> str:
        return next((path for path, stamp in self._stamps.items() if _stamp(path) != stamp), "")

    def objection_to(self, order: StartRank) -> str:
        """Why this rank's own import might differ from ours; blank if it would not."""
        prelude, package = order.prelude, self.adapter.package
        for name, place in prelude.packages.items():
            above, _, last = name.rpartition(".")
            if name not in sys.modules and last not in getattr(sys.modules.get(above), "__dict__", ()):
                return f"{place} imports {name} before {package}"
        hiding = _module_in(prelude.first_folders, {*sys.modules, *self._missing})
        if hiding := hiding or _module_in(prelude.last_folders, self._missing):
            return f"the test's {hiding} stands in for a module that a warm parent imports"
        for name in self._variables_read.intersection(order.unshared):
            if order.env[name] != os.environ.get(name):
                return f"the test sets {name}, which the import of {package} reads"
        return ""


def _import_test_runners(package: str, has_pytest: bool, blocked_plugins: list[str] | None) -> None:
    """Before the framework, as in a cold rank. So a plugin that rules out warm starts costs no import of that."""
    importlib.import_module("gen_tests.rank.cases.unittest_observer")
    if not has_pytest:
        return
    importlib.import_module("gen_tests.rank.cases.pytest_runner")
    for plugin in plugins.import_the_harmless(package):
        if blocked_plugins is not None and plugin not in blocked_plugins:
            raise ColdStart(f"pytest would first load the plugin {plugin}, which `-p no:{plugin}` turns off")


def _import(package: str) -> None:
    try:
        importlib.import_module(package)
    except BaseException as error:  # each cold rank will report it in full
        raise ColdStart(f"the import of {package} raised {type(error).__name__} in the warm parent") from None


def _left_behind() -> str:
    """A thread, whose locks a fork would inherit, a device, or a file that forks would share."""
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # that of the listing itself
            if os.readlink(f"/proc/self/fd/{descriptor}").startswith(_DEVICE_FILES):
                return "a device open"
    if len(os.listdir("/proc/self/task")) > 1:
        return "a second thread"
    return "a temporary file" if os.listdir(os.environ["TMPDIR"]) else ""


def _module_in(folders: Iterable[str], names: set[str]) -> str:
    """A module of these folders that has one of the names, and is not the one that we have imported."""
    for folder in folders:
        for entry in os.listdir(folder) if os.path.isdir(folder) else ():
            name, _, suffix = entry.partition(".")
            if name in names and name != "__main__":
                path = os.path.join(folder, entry if suffix else f"{entry}/__init__.py")
                is_module = path.endswith((".py", ".pyc", ".so")) and os.path.isfile(path)
                if is_module and getattr(sys.modules.get(name), "__file__", None) != path:
                    return entry
    return ""


class _Misses:
    """The last finder, so it hears of the optional modules that are not installed."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if path is None:
            self.names.add(name)


@contextlib.contextmanager
def _output_into(file: int) -> Iterator[None]:
    original = os.dup(1)
    for standard in (1, 2):
        os.dup2(file, standard)
    try:
        yield
    finally:
        sys.stdout.flush()
        for standard in (1, 2):
            os.dup2(original, standard)
        os.close(original)


@contextlib.contextmanager
def _variables_read() -> Iterator[set[str]]:
    """By name. To copy the whole environment is to read none of it."""
    names: set[str] = set()
    environ: Any = type(os.environ)
    get = environ.__getitem__

    def get_and_note(self: object, name: str) -> object:
        if sys._getframe(1).f_code.co_name not in ("__iter__", "copy", "update"):
            names.add(name)
        return get(self, name)

    environ.__getitem__ = get_and_note
    try:
        yield names
    finally:
        environ.__getitem__ = get


def _loaded_files() -> set[str]:
    # Through vars(), since asking a lazy module for an attribute can load it.
    sources = {vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is ModuleType}
    mappings = [line.split(maxsplit=5) for line in text_or_blank("/proc/self/maps").splitlines()]
    libraries = {fields[5] for fields in mappings if len(fields) == 6 and ".so" in fields[5]}
    return {path for path in sources | libraries if isinstance(path, str)}


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
