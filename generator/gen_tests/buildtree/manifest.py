"""The tests of a build tree, as the CMake macros wrote them down: one JSON object a line.

A test's properties are there as text, under their names in lower case. One that has a generator
expression is `{"file": NAME}` instead, and CMake has put its value into that file.
"""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.base.files import PathLike
from gen_tests.base.frozen import dataclass
from gen_tests.buildtree import paths
from gen_tests.buildtree.timeouts import Timeouts
from gen_tests.protocol import strictness
from gen_tests.protocol.placement import Need
from gen_tests.protocol.variables import STRICT
from gen_tests.resources import devices

_NAME = re.compile(rb'\{"id": "(?:[^"\\]|\\.)*", "name": "([^"\\]*)"')
_TIMEOUTS = ("timeout", "launcher_timeout")
_ON = ("1", "ON", "YES", "TRUE", "Y")
# The supervisor adds to these, and keeps what it inherits.
_SEARCH_PATHS = ("PATH", "PYTHONPATH")


@dataclass(frozen=True, kw_only=True)
class Spec:
    id: str = ""  # the name, after its build folder if two folders use it
    name: str = ""
    source: str = ""
    source_root: str = ""
    binary: str = ""
    working_directory: str = ""
    runs_its_sources: bool = False  # though its working directory may have a module or a launcher of the same name
    part: str = ""  # of its modules' cases, as in 1/3
    # What it runs: one of these three.
    modules: str = ""
    launcher: str = ""
    command: list[str] = field(default_factory=list)  # the program's path, and its arguments
    target: str = ""  # the CMake target that builds that program, if the project has one
    framework: str = ""
    envs: list[str] = field(default_factory=list)
    property_variables: dict[str, str] = field(default_factory=dict)  # from ENVIRONMENT and its modifications
    ranks: int = 0
    gpus: str = ""
    nodes: int = 1
    num_port: int = 1
    needs_gpu: bool = False
    labels: str = ""
    owner: str = ""
    notes: str = ""
    # Both are as this run has them, after `ctest --timeout`, the scale and the delays of strict mode.
    timeout: float = 0
    launcher_timeout: float = 0
    timeout_scale: float = 1
    has_default_timeout: bool = False
    will_fail: bool = False
    has_own_cost: bool = False
    is_fixture: bool = False
    coverage_file: str = ""
    paddle_source: str = ""
    paddle_python: str = ""

    @property
    def label_list(self) -> list[str]:
        return [label for label in self.labels.split(";") if label]

    @property
    def need(self) -> Need:
        """On each of its hosts."""
        labels = labels_as_paddle_reads(self.name, self.label_list)
        return devices.need_of(self.gpus, self.ranks // self.nodes, labels, self.needs_gpu)

    def is_strict(self, env: Mapping[str, str]) -> bool:
        """In a run with this environment."""
        own = self.variables() if self.envs or self.property_variables else {}
        return strictness.is_on(own if STRICT in own else env)

    def variables(self) -> dict[str, str]:
        """The test's own. Each argument of ENVS is a CMake list, as in Paddle, in which `\\;` is a semicolon."""
        items = [item for argument in self.envs for item in re.split(r"(?<!\\);+(?=[A-Za-z_]\w*=|$)", argument)]
        variables = self.property_variables | _assignments(items)
        if self.launcher and self.timeout_scale != 1 and variables.get("TEST_TIMEOUT", "").isdecimal():
            variables["TEST_TIMEOUT"] = str(math.ceil(int(variables["TEST_TIMEOUT"]) * self.timeout_scale))
        return variables


def labels_as_paddle_reads(name: str, labels: list[str]) -> list[str]:
    """Paddle's CI takes a test for DIST if its name has `test_dist_` and its run type says nothing of GPUs."""
    has_run_type = any(label.startswith("RUN_TYPE=") and label != "RUN_TYPE=NIGHTLY" for label in labels)
    if "test_dist_" in name.lower() and not has_run_type:
        return ["RUN_TYPE=DIST", *labels]
    return labels


def read_all(
    build: PathLike,
    timeouts: Timeouts | None = None,
    may_run: Callable[[str], object] | None = None,
    expected_count: int | None = None,
) -> list[Spec]:
    """`may_run` is asked of each name, and spares the reading of the others. Fixtures are always read."""
    data = _read(build)
    *lines, rest = data.split(b"\n")
    if rest or b"\0" in data or expected_count not in (None, len(lines)):
        raise _damaged(build)
    if may_run:
        lines = [line for line in lines if _is_wanted(line, may_run)]
    return [_parse(build, line, timeouts, os.environ) for line in lines]


def read_one(build: PathLike, test_id: str, env: Mapping[str, str] = os.environ) -> Spec:
    """The test as it runs in the environment `env`. Only its own line is parsed."""
    data = _read(build)
    start = data.find(b'{"id": %b,' % os.fsencode(json.dumps(test_id, ensure_ascii=False)))
    if start < 0:
        raise InputError(f"{build} has no test {test_id}; configure it again")
    end = data.find(b"\n", start)
    if end < 0:
        raise _damaged(build)
    return _parse(build, data[start:end], Timeouts.of(env), env)


def _is_wanted(line: bytes, may_run: Callable[[str], object]) -> bool:
    name = _NAME.match(line)
    return not name or b'"fixtures_' in line or bool(may_run(name[1].decode(errors="surrogateescape")))


def _read(build: PathLike) -> bytes:
    try:
        with open(paths.manifest_file(build), "rb") as file:
            data = file.read()
    except (FileNotFoundError, NotADirectoryError):
        data = b""
    if not data:
        raise InputError(
            f"{build} is not a build tree with tests under gen_tests' macros; check the path, or configure it again"
        )
    return data


def _damaged(build: PathLike) -> InputError:
    return InputError(Diagnostic(paths.manifest_file(build), None, "this file is damaged; configure again to mend it"))


def _parse(build: PathLike, line: bytes, timeouts: Timeouts | None, env: Mapping[str, str]) -> Spec:
    """Without `timeouts`, the test has the one that was configured."""
    try:
        stored = json.loads(line.decode(errors="surrogateescape"), strict=False)
        for key, value in stored.items():
            if isinstance(value, dict):
                stored[key] = _evaluated(build, value["file"], env)[0]
        fields = {name: value for name, value in stored.items() if name in Spec.__dataclass_fields__}
        fields |= _timeout_fields(stored, timeouts or Timeouts())
        if "program_file" in stored:
            programs = _evaluated(build, stored["program_file"], env)
            fields["command"] = [next(filter(os.path.exists, programs), programs[0]), *stored["command"][1:]]
        fields["property_variables"] = _property_variables(stored, env)
        fields["will_fail"] = stored.get("will_fail", "").upper() in _ON
        fields["has_own_cost"] = "cost" in stored
        fields["is_fixture"] = "fixtures_setup" in stored or "fixtures_cleanup" in stored
    except (ValueError, LookupError, TypeError, AttributeError, FileNotFoundError):
        raise _damaged(build) from None
    spec = Spec(**fields)
    if timeouts and spec.is_strict(env):
        longer = {name: fields[name] and fields[name] + strictness.SECONDS_OF_DELAY for name in _TIMEOUTS}
        return Spec(**fields | longer)
    return spec


def _timeout_fields(stored: dict[str, Any], timeouts: Timeouts) -> dict[str, float]:
    # CTest takes the number that the property begins with.
    number = re.match(r"[0-9]+(\.[0-9]+)?", stored["timeout"])
    timeout = timeouts.apply(float(number[0]) if number else 0, stored.get("has_default_timeout", False))
    # A TIMEOUT property that was raised after the macro's call is the launcher's, too.
    launcher_timeout = max(timeouts.apply(stored["launcher_timeout"]), timeout) if "launcher_timeout" in stored else 0
    return {"timeout": timeout, "launcher_timeout": launcher_timeout, "timeout_scale": timeouts.scale}


def _evaluated(build: PathLike, name: str, env: Mapping[str, str]) -> list[str]:
    """The value for the configuration of `ctest -C`. Outside CTest, there may be one for each configuration."""
    folder = paths.evaluated_folder(build)
    candidates = (name, f"{name}.{env.get('CMAKE_CONFIG_TYPE', '').lower()}")
    names = [each for each in candidates if os.path.exists(os.path.join(folder, each))]
    values = []
    for each in names[:1] or sorted(each for each in os.listdir(folder) if each.startswith(f"{name}.")):
        with open(os.path.join(folder, each), "rb") as file:
            values.append(os.fsdecode(file.read()))
    return values


def _property_variables(stored: dict[str, Any], env: Mapping[str, str]) -> dict[str, str]:
    """CTest has already made the modifications, so their results are in the environment."""
    if "environment" not in stored and "environment_modification" not in stored:
        return {}
    variables = _assignments(_items(stored.get("environment", "")))
    for name in _assignments(_items(stored.get("environment_modification", ""))):
        variables.pop(name, None)
        if name in env:
            variables[name] = env[name]
    return {name: value for name, value in variables.items() if name not in _SEARCH_PATHS}


def _items(cmake_list: str) -> list[str]:
    """CTest passes over an item that sets nothing."""
    return [item for item in re.split(r"(?<!\\);", cmake_list) if item.find("=") > 0]


def _assignments(items: list[str]) -> dict[str, str]:
    pairs = (item.replace("\\;", ";").partition("=") for item in items if item)
    return {name: value for name, _, value in pairs}
