"""The tests of a build tree, as the CMake macros wrote them down: one JSON object a line."""

from __future__ import annotations

import json
import os
import re

from gen_tests.errors import InputError
from gen_tests.run import devices
from gen_tests.run.job import Record

FOLDER_NAME = "GenTests"
RUN_VARIABLE = "_GEN_TESTS_RUN"
_FILE_NAME = "tests.jsonl"


class Run(Record):
    """One run of ctest, as its tests learn of it."""

    id: str = ""  # blank outside CTest
    machine: dict[str, object] = {}
    verbose: bool = False


class Spec(Record):
    id: str = ""  # the name, after its build folder if two folders use it
    name: str = ""
    source: str = ""
    source_root: str = ""
    binary: str = ""
    working_directory: str = ""
    modules: str = ""
    launcher: str = ""
    launcher_timeout: float = 0
    envs: list[str] = []
    ranks: int = 0
    gpus: str = ""
    nodes: int = 1
    num_port: int = 1
    needs_gpu: bool = False
    labels: str = ""
    timeout: float = 0
    coverage_file: str = ""
    paddle_python: str = ""

    @property
    def label_list(self) -> list[str]:
        return [label for label in self.labels.split(";") if label]

    @property
    def need(self) -> devices.Need:
        """On each of its hosts."""
        return devices.need_of(self.gpus, self.ranks // self.nodes, self.label_list, self.needs_gpu)

    def variables(self) -> dict[str, str]:
        """Each argument of ENVS is a CMake list, as in Paddle, in which `\\;` is a semicolon."""
        items = [item for argument in self.envs for item in re.split(r"(?<!\\);+(?=[A-Za-z_]\w*=|$)", argument)]
        pairs = (item.replace("\\;", ";").partition("=") for item in items if item)
        return {name: value for name, _, value in pairs}


def state_folder(build: str | os.PathLike[str]) -> str:
    return os.path.join(build, FOLDER_NAME)


def read_all(build: str | os.PathLike[str]) -> list[Spec]:
    return [_parse(line) for line in _read(build).split(b"\n") if line]


def read_one(build: str, test_id: str) -> Spec:
    data = _read(build)
    start = data.find(b'{"id": %b,' % json.dumps(test_id, ensure_ascii=False).encode())
    if start < 0:
        raise InputError(f"{build} has no test {test_id}; configure it again")
    return _parse(data[start : data.index(b"\n", start)])


def _read(build: str | os.PathLike[str]) -> bytes:
    try:
        with open(os.path.join(state_folder(build), _FILE_NAME), "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{build} is not a build tree with tests under gen_tests' macros; check the path") from None


def _parse(line: bytes) -> Spec:
    fields = json.loads(line.decode(errors="surrogateescape"), strict=False)
    # CTest takes the number that the property begins with.
    seconds = re.match(r"[0-9]+(\.[0-9]+)?", fields["timeout"])
    return Spec(**fields | {"timeout": float(seconds[0]) if seconds else 0})
