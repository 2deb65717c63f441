"""Where each attempt at a test keeps its logs and result: GenTests/tests/<test>/<attempt>/."""

from __future__ import annotations

import contextlib
import itertools
import json
import os

from gen_tests.run.manifest import state_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FORMAT = 1
RESULT_NAME = "result.json"
BY_HAND = "by-hand-"
_LONGEST_FOLDER_NAME = 180


def test_folder(build: str | os.PathLike[str], test_id: str) -> str:
    name = test_id.replace("/", "+")
    if len(name) > _LONGEST_FOLDER_NAME:
        import zlib

        name = f"{name[:_LONGEST_FOLDER_NAME]}-{zlib.crc32(name.encode()):08x}"
    return os.path.join(state_folder(build), "tests", name)


def begin(build: str, test_id: str, run: str) -> str:
    """A new attempt's folder. Those of earlier runs go, unless they are still going on.

    A run by hand leaves those of ctest, which `report` still needs.
    """
    parent = test_folder(build, test_id)
    os.makedirs(parent, exist_ok=True)
    for name in os.listdir(parent):
        earlier = read(os.path.join(parent, name))
        is_needed = earlier and run.startswith(BY_HAND) and not earlier["run"].startswith(BY_HAND)
        if earlier and earlier["run"] != run and not is_needed and not _is_running(earlier):
            import shutil

            shutil.rmtree(os.path.join(parent, name), ignore_errors=True)
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            os.mkdir(folder := os.path.join(parent, str(number)))
            break
    return folder


def write(folder: str, record: dict[str, Any]) -> None:
    path = os.path.join(folder, RESULT_NAME)
    with open(f"{path}.new", "w") as file:
        file.write(json.dumps({"format": FORMAT, **record}))
    os.replace(f"{path}.new", path)


def read(folder: str | os.PathLike[str]) -> dict[str, Any] | None:
    try:
        with open(os.path.join(folder, RESULT_NAME), "rb") as file:
            record: dict[str, Any] = json.load(file)
    except (OSError, ValueError):
        return None
    return record


def _is_running(record: dict[str, Any]) -> bool:
    if "pid" not in record:
        return False
    import psutil

    return psutil.pid_exists(record["pid"])
