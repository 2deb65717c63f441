"""Adopting every folder of a tree, all or nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.adopt.comparison import Baseline, Comparison
from gen_tests.adopt.convert import Conversion, convert
from gen_tests.adopt.from_files import tree as from_files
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
    listed: set[str] = field(init=False)  # the tests of its new list

    @property
    def handwritten(self) -> str | None:
        parts = [part for part in ((self.included or "").rstrip("\n"), self.conversion.handwritten) if part.strip()]
        return "\n\n".join(parts) + "\n" if self.conversion.handwritten.strip() else self.included


@dataclass
class Adoption:
    folders: list[Folder]
    test_files: from_files.Files  # in the other folders
    files: dict[Path, bytes]  # those that change

    @property
    def is_proven(self) -> bool:
        return not any(folder.comparison.differences for folder in self.folders)

    @property
    def needs_a_build(self) -> bool:
        """Whether no test became a row, because they are made in a loop or without the macros."""
        has_rows = any(folder.listed for folder in self.folders) or self.test_files.rows
        kept = [name for folder in self.folders for name in folder.conversion.kept]
        return not has_rows and (not kept or any("${" in name for name in kept))


def adopt(root: Path, more_configurations: Mapping[str, Variables], progress: Callable[[str], object]) -> Adoption:
    """Writes nothing. Raises InputError for mistakes that the CMake does not settle."""
    root = root.resolve()
    folders, settled = [], []
    for path, names in source_folders(root):
        cmake = read_cmake(path / CMAKE_NAME) or ""
        if _holds_handwork(path, cmake, LIST_NAME in names):
            folders.append(Folder(path, cmake, read_cmake(path / HANDWRITTEN_NAME)))
        elif LIST_NAME in names:
            settled.append(path / LIST_NAME)
    test_files = from_files.find(root, {folder.path for folder in folders}, progress)
    if not (folders or settled or test_files.lists):
        raise _nothing_to_adopt(root, test_files)
    settled = [path for path in settled if path not in test_files.lists]
    baselines = []
    for number, folder in enumerate(folders, 1):
        progress(f"configuring the old CMake of {display_path(folder.path)} ({number} of {len(folders)})")
        baselines.append(Baseline(folder.path, folder.cmake, folder.included, more_configurations))
    # A test that comes out differently as a row gets another round, as the CMake that it was.
    for _ in range(_MOST_ROUNDS):
        files = _files(folders, settled, test_files.lists)
        for number, (folder, baseline) in enumerate(zip(folders, baselines, strict=True), 1):
            progress(f"configuring the new CMake of {display_path(folder.path)} ({number} of {len(folders)})")
            new = files.get(folder.path / CMAKE_NAME, b"").decode(errors="surrogateescape")
            folder.comparison = baseline.compare(new, folder.handwritten, folder.conversion.changes.not_runnable)
        if all(folder.comparison.differences.keys() - {""} <= folder.keep for folder in folders):
            break
        for folder in folders:
            folder.keep |= folder.comparison.differences.keys()
    changed = {path: data for path, data in files.items() if not path.exists() or path.read_bytes() != data}
    return Adoption(folders, test_files, changed)


def _nothing_to_adopt(root: Path, test_files: from_files.Files) -> InputError:
    if (root / CMAKE_NAME).exists():
        text = f"has no py_test_modules() or bash_test_modules() to adopt; {from_files.WITH_BUILD}"
        return InputError(Diagnostic(root / CMAKE_NAME, None, text))
    reasons = [Diagnostic(file, None, f"it gets no row: {reason}") for file, reason in test_files.left_out.items()]
    if not reasons and any(CMAKE_NAME in names for _, names in source_folders(root)):
        return InputError(Diagnostic(root, None, f"no test_*.py here; for CMake's tests, {from_files.WITH_BUILD}"))
    nothing = Diagnostic(root, None, "no list, CMake or test_*.py here; name the folder that has the tests")
    return InputError(*reasons or [nothing])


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
        fix = "move the tests to a folder of their own, or adopt it with --build, which ends in gen_tests_add()"
        raise InputError(Diagnostic(folder / CMAKE_NAME, None, f"a project's top file cannot be generated; {fix}"))
    return True


def _files(folders: list[Folder], settled: list[Path], of_files: Mapping[Path, bytes]) -> dict[Path, bytes]:
    for folder in folders:
        folder.conversion = convert(folder.path, folder.cmake, folder.keep)
    files = {**of_files, **{folder.path / LIST_NAME: folder.conversion.list_bytes for folder in folders}}
    lists = [read_list(path) for path in settled]
    for path, data in files.items():
        lists.append(parse_list(testlist := TestList(path), decode(testlist, data)))
    for folder in folders:
        rows = next(each.rows for each in lists if each.path.parent == folder.path)
        folder.listed = {variant.name for row in rows if not row.disabled for variant in row.variants()}
    lists.sort(key=lambda testlist: testlist.path.parent.parts)
    handwritten = {folder.path / LIST_NAME: folder.handwritten for folder in folders if folder.handwritten}
    texts = {path.with_name(HANDWRITTEN_NAME): text for path, text in handwritten.items()}
    texts |= {folder.path / CMAKE_NAME: folder.cmake for folder in folders}
    texts |= {output.path: output.new for output in plan.plan_lists(lists, handwritten).changes}
    return files | {path: text.encode(errors="surrogateescape") for path, text in texts.items()}
