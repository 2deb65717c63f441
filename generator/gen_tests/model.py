"""What a list says: its rows, one documented field per column."""

from __future__ import annotations

import enum
import itertools
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from gen_tests.base.errors import Diagnostic

LIST_NAME = "testslist.csv"
PYTHON_LAUNCHER = "test_runner.py"
SYSTEMS = ("LINUX", "WIN32", "APPLE")
GPU_ARCHS = ("GPU", "ROCM", "XPU")
ARCHS = (*GPU_ARCHS, "IPU")
RUN_TYPES = ("DIST", "EXCLUSIVE", "HYBRID", "NIGHTLY", "GPUPS", "CINN", "INFER", "DIST:NIGHTLY", "EXCLUSIVE:NIGHTLY")
FIXED_PORTS = range(21200, 23000)
# The builds that Paddle's lists are written for, as the CMake variables that are set in each.
CONFIGURATIONS = {
    "cpu": "LINUX",
    "cuda": "LINUX;WITH_GPU;WITH_NCCL;WITH_DGC;WITH_MULTINODE_TESTING;WITH_MPI;NCCL_VERSION=2804",
    "cuda-old-nccl": "LINUX;WITH_GPU;WITH_NCCL;NCCL_VERSION=2100",
    "rocm": "LINUX;WITH_ROCM;WITH_RCCL",
    "xpu": "LINUX;WITH_XPU;WITH_XPU_BKCL",
    "windows": "WIN32;WITH_GPU",
    "macos": "APPLE",
}


class Timeout(NamedTuple):
    seconds: int
    condition: str = ""


class Axis(NamedTuple):
    key: str
    values: tuple[str, ...]


class Variant(NamedTuple):
    """One CTest test of a row: the row itself, or one combination of its matrix, its ranks and its parts."""

    name: str
    envs: tuple[tuple[str, str], ...]
    ranks: int | None
    part: int  # from 1


class Holds(enum.Enum):
    """What a column's cells hold. That decides what a full-width character, or a byte that is not UTF-8, means."""

    WORDS = enum.auto()  # ours, and numbers: a full-width character stands for its ASCII one
    CONDITIONS = enum.auto()  # the same, outside quotes
    VALUES = enum.auto()  # the user's, which reach the test as they are
    FREE_TEXT = enum.auto()  # which is only shown


class Column(NamedTuple):
    """All that the reader, the generator and `adopt` know of a column, besides its parser in testlist/cells.py."""

    meaning: str
    holds: Holds = Holds.WORDS
    has_items: bool = False  # with ; between them
    may_be_long: bool = False
    keyword: str = ""  # of the macros, which takes its value
    is_supervised_only: bool = False  # the test would be another one if a project's own macros ignored that keyword
    test_property: str = ""  # which takes its text, since that could be spelt like a keyword
    nicknames: tuple[str, ...] = ()


def _column(default: object, meaning: str, holds: Holds = Holds.WORDS, **facts: Any) -> Any:
    return field(default=default, metadata={"column": Column(meaning, holds, **facts)})


@dataclass(slots=True)
class Row:
    """One row, validated. A default is what a blank cell means."""

    name: str = _column("", "The test. Its file is `name.py`, unless `launcher` is `name.sh` or it has a `command`")
    os: tuple[str, ...] = _column((), "Any of `LINUX`, `WIN32`, `APPLE`. Blank: every system", has_items=True)
    arch: tuple[str, ...] = _column(
        (), "Any of `GPU`, `ROCM`, `XPU`, `IPU`, each the CMake variable `WITH_<arch>`", has_items=True
    )
    timeout: tuple[Timeout, ...] = _column(
        (), "Whole seconds, which may depend on a condition", Holds.CONDITIONS, has_items=True
    )
    run_type: str = _column("", "Becomes the label `RUN_TYPE=<value>`, and the default for `gpus`")
    launcher: str = _column(
        "", "A `.sh` path to run the test with. Blank or `test_runner.py`: run the module", Holds.VALUES
    )
    num_port: int = _column(
        1, "How many consecutive ports the test uses, from `PADDLE_DIST_UT_PORT`. Blank: 1", keyword="NUM_PORT"
    )
    run_serial: bool = _column(False, "`1` or `yes`: no other test runs at the same time")
    envs: tuple[tuple[str, str], ...] = _column(
        (), "`NAME=value` items for the test's environment", Holds.VALUES, has_items=True, may_be_long=True
    )
    conditions: tuple[str, ...] = _column(
        (), "CMake conditions that must all hold, evaluated from left to right", Holds.CONDITIONS, has_items=True
    )
    ranks: tuple[int, ...] = _column(
        (),
        "Start the test as this many ranks. Several sizes make a test for each",
        keyword="RANKS",
        is_supervised_only=True,
    )
    gpus: str = _column(
        "", "The devices it needs: a count, a fraction of one, `all` or `0`", keyword="GPUS", is_supervised_only=True
    )
    nodes: int = _column(1, "Spread the ranks evenly over this many hosts", keyword="NODES", is_supervised_only=True)
    matrix: tuple[Axis, ...] = _column((), "Keys and their values; each combination is a test", has_items=True)
    labels: tuple[str, ...] = _column((), "More CTest labels", Holds.VALUES, has_items=True)
    disabled: str = _column("", "Why the test is switched off", Holds.FREE_TEXT)
    framework: str = _column(
        "",
        "What the ranks use: `paddle`, `torch`, `mpi`, or one that a package adds. Blank: `paddle`",
        keyword="FRAMEWORK",
        is_supervised_only=True,
    )
    command: tuple[str, ...] = _column(
        (), "A CMake target or a program, with arguments, to run in place of a module", Holds.VALUES, may_be_long=True
    )
    owner: str = _column(
        "",
        "Who looks after the test, such as a team. Reports show it",
        Holds.FREE_TEXT,
        test_property="GEN_TESTS_OWNER",
        nicknames=("team", "maintainer", "author"),
    )
    notes: str = _column(
        "",
        "Free text. Reports show it",
        Holds.FREE_TEXT,
        may_be_long=True,
        test_property="GEN_TESTS_NOTES",
        nicknames=("comment", "comments", "remark", "remarks", "description"),
    )
    parts: int = _column(1, "Divide the module's cases among this many tests", keyword="PART", is_supervised_only=True)
    working_directory: str = _column(
        "",
        "The directory to run in, relative to the list. Blank: a mirror of the list's directory",
        Holds.VALUES,
        keyword="WORKING_DIRECTORY",
        is_supervised_only=True,
        nicknames=("cwd", "workdir", "directory"),
    )
    line: int = 0

    @property
    def needs_gpu_arch(self) -> bool:
        """Whether every arch that the row accepts is a kind of GPU."""
        return bool(self.arch) and all(arch in GPU_ARCHS for arch in self.arch)

    def variants(self) -> list[Variant]:
        sizes: tuple[int | None, ...] = self.ranks or (None,)
        if not self.matrix and len(sizes) == self.parts == 1:
            return [Variant(self.name, (), sizes[0], 1)]
        variants = []
        for values in itertools.product(*(axis.values for axis in self.matrix)):
            pairs = [(axis.key, value) for axis, value in zip(self.matrix, values, strict=True)]
            name = ".".join([self.name, *(f"{key}={name_part(value)}" for key, value in pairs)])
            envs = tuple((f"GEN_TESTS_MATRIX_{key.upper()}", value) for key, value in pairs)
            for size, part in itertools.product(sizes, range(1, self.parts + 1)):
                of_size = f".ranks={size}" if len(sizes) > 1 else ""
                variants.append(Variant(name + of_size + part_suffix(part, self.parts), envs, size, part))
        return variants


def part_suffix(number: int, total: int) -> str:
    """How the name of a row's part ends."""
    return f".part={number}of{total}" if total > 1 else ""


def name_part(value: str) -> str:
    """A matrix value as it stands in a test's name, where `ctest -R` takes it literally."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", value)


COLUMNS: dict[str, Column] = {each.name: each.metadata["column"] for each in fields(Row) if each.metadata}
PADDLE_COLUMNS = tuple(COLUMNS)[:10]


@dataclass
class TestList:
    """A list's rows, and everything that is to be said about it."""

    __test__ = False

    path: Path
    rows: list[Row] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)  # patterns of test files that need no row
    no_subdirectory: list[str] = field(default_factory=list)  # patterns of subfolders that are not added
    needed_files: set[str] = field(default_factory=set)  # that the rows run, from the list's folder

    @property
    def has_errors(self) -> bool:
        return any(diagnostic.is_error for diagnostic in self.diagnostics)

    def error(self, line: int | None, text: str) -> None:
        self.diagnostics.append(Diagnostic(self.path, line, text))

    def warn(self, line: int | None, text: str) -> None:
        self.diagnostics.append(Diagnostic(self.path, line, text, "warning"))
