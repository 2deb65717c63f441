"""Adopting every folder of a tree, all or nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.adopt.comparison import Baseline, Comparison
from gen_tests.adopt.convert import Conversion, convert
from gen_tests.adopt.proof import Variables
from gen_tests.base.errors import Diagnostic, InputError, display_path
from gen_tests.generate import plan, seal
from gen_tests.generate.tree import CMAKE_NAME, HANDWRITTEN_NAME, adds_list, read_cmake, source_folders
from gen_tests.keywords import MACROS
from gen_tests.model import LIST_NAME, TestList
from gen_tests.testlist import read_list
from gen_tests.testlist.decode import decode
from gen_tests.testlist.reader import parse_list

_MOST_ROUNDS = 3


@dataclass
class Folder:
    """One whose CMake holds handwork."""

    path: Path
    cmake: str
    included: str | None  # its hand-written file, as it is now
    keep: set[str] = field(default_factory=set)
    conversion: Conversion = field(init=False)
    comparison: Comparison = field(init=False)

    @property
    def handwritten(self) -> str | None:
        parts = [part for part in ((self.included or "").rstrip("\n"), self.conversion.handwritten) if part.strip()]
        return "\n\n".join(parts) + "\n" if self.conversion.handwritten.strip() else self.included


@dataclass
class Adoption:
    folders: list[Folder]
    files: dict[Path, bytes]  # those that change

    @property
    def is_proven(self) -> bool:
        return not any(folder.comparison.differences for folder in self.folders)


def adopt(root: Path, more_configurations: Mapping[str, Variables], progress: Callable[[str], object]) -> Adoption:
    """Writes nothing. Raises InputError for mistakes that the CMake does not settle."""
    if not root.is_dir():
        raise InputError(
            Diagnostic(root, None, "no such folder; adopt takes the folder of a CMakeLists.txt or of tests")
        )
    root = root.resolve()
    folders, settled = [], []
    for path, names in source_folders(root):
        cmake = read_cmake(path / CMAKE_NAME) or ""
        if _holds_handwork(path, cmake, LIST_NAME in names):
            folders.append(Folder(path, cmake, read_cmake(path / HANDWRITTEN_NAME)))
        elif LIST_NAME in names:
            settled.append(path / LIST_NAME)
    first_list = {} if folders or settled else {root / LIST_NAME: _first_list(root)}
    baselines = []
    for number, folder in enumerate(folders, 1):
        progress(f"configuring the old CMake of {display_path(folder.path)} ({number} of {len(folders)})")
        baselines.append(Baseline(folder.path, folder.cmake, folder.included, more_configurations))
    # A test that comes out differently as a row gets another round, as the CMake that it was.
    for _ in range(_MOST_ROUNDS):
        files = _files(folders, settled, first_list)
        for number, (folder, baseline) in enumerate(zip(folders, baselines, strict=True), 1):
            progress(f"configuring the new CMake of {display_path(folder.path)} ({number} of {len(folders)})")
            new = files.get(folder.path / CMAKE_NAME, b"").decode(errors="surrogateescape")
            folder.comparison = baseline.compare(new, folder.handwritten, folder.conversion.changes.not_runnable)
        if all(folder.comparison.differences.keys() - {""} <= folder.keep for folder in folders):
            break
        for folder in folders:
            folder.keep |= folder.comparison.differences.keys()
    changed = {path: data for path, data in files.items() if not path.exists() or path.read_bytes() != data}
    return Adoption(folders, changed)


def awaits_adoption(folder: Path) -> bool:
    """Whether its tests are registered by CMake that is not ours, which its list may be behind."""
    cmake = read_cmake(folder / CMAKE_NAME) or ""
    return _calls_the_macros(cmake) and not seal.read_seal(cmake) and not adds_list(cmake)


def _calls_the_macros(cmake: str) -> bool:
    return re.search(rf"(?im)^\s*({'|'.join(MACROS)})\s*\(", cmake) is not None


def _holds_handwork(folder: Path, cmake: str, has_list: bool) -> bool:
    if not cmake.strip() or adds_list(cmake):
        return False
    if written := seal.read_seal(cmake):
        return written[0] <= seal.FORMAT and (written[1] != seal.fingerprint(cmake) or not has_list)
    if not has_list and not _calls_the_macros(cmake):
        return False
    if re.search(r"(?im)^\s*project\s*\(", cmake):
        fix = "move the tests to a folder of their own, or use gen_tests_add()"
        raise InputError(Diagnostic(folder / CMAKE_NAME, None, f"a project's top file cannot be generated; {fix}"))
    return True


def _files(folders: list[Folder], settled: list[Path], first_list: Mapping[Path, bytes]) -> dict[Path, bytes]:
    for folder in folders:
        folder.conversion = convert(folder.path, folder.cmake, folder.keep)
    files = {**first_list, **{folder.path / LIST_NAME: folder.conversion.list_bytes for folder in folders}}
    lists = [read_list(path) for path in settled]
    for path, data in files.items():
        lists.append(parse_list(testlist := TestList(path), decode(testlist, data)))
    lists.sort(key=lambda testlist: testlist.path.parent.parts)
    handwritten = {folder.path / LIST_NAME: folder.handwritten for folder in folders if folder.handwritten}
    texts = {path.with_name(HANDWRITTEN_NAME): text for path, text in handwritten.items()}
    texts |= {folder.path / CMAKE_NAME: folder.cmake for folder in folders}
    texts |= {output.path: output.new for output in plan.plan_lists(lists, handwritten).changes}
    return files | {path: text.encode(errors="surrogateescape") for path, text in texts.items()}


def _first_list(folder: Path) -> bytes:
    if (folder / CMAKE_NAME).exists():
        text = f"has no py_test_modules() or bash_test_modules() to adopt; write a {LIST_NAME}, and gen_tests_add() it"
        raise InputError(Diagnostic(folder / CMAKE_NAME, None, text))
    # A script beside a module of its name is that module's launcher.
    launchers = {
        path.stem: path.name * (path.suffix == ".sh")
        for suffix in ("py", "sh")
        for path in folder.glob(f"test_*.{suffix}")
    }
    rows = [
        f"{name},,,{launchers[name]},"
        for name in sorted(launchers)
        if re.fullmatch(r"[\w+-]+", name, re.ASCII) and name != "test_runner"
    ]
    if not rows:
        raise InputError(
            Diagnostic(folder, None, "no list, CMake or test_*.py here; name the folder that has the tests")
        )
    return "\n".join(["name,timeout,run_type,launcher,ranks", *rows, ""]).encode()
