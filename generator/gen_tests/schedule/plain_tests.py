"""What a report needs of plain tests, and no supervisor stores. It is saved when ctest starts."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gen_tests.base.errors import InputError
from gen_tests.base.files import PathLike, write_atomically
from gen_tests.buildtree import ctest_log, history, last_run, paths, records
from gen_tests.buildtree.cache import first_configuration, read_cache
from gen_tests.buildtree.ctest_entry import Status
from gen_tests.buildtree.records import DamagedError
from gen_tests.schedule.invocation import Invocation
from gen_tests.schedule.listing import list_plain

_FORMAT = 1
_TEST = {"name": str, "labels": [str], "owner": str, "notes": str, "timeout": float, "will_fail": bool}


def add_last_run_to_history(build: str) -> None:
    """Before its log goes. A report of that run may have added its plain tests already."""
    try:
        run = last_run.read(build)
    except (OSError, DamagedError, InputError):
        return
    logs = [(Path(paths.ctest_file(build, part.run, "log")), run.skip_list_of(part, build)) for part in run.parts]
    ran = [
        entry
        for log, skip_list in logs
        if log.is_file()
        for entry in ctest_log.read(log, skip_list).entries
        if not entry.supervisors_arguments and entry.status is not Status.DISABLED
    ]
    path = paths.history_file(build)
    known = {each.test for each in history.read(path, {entry.name for entry in ran}) if each.run == run.id}
    # The history sorts a test's attempts by their times.
    missing = [
        history.Entry(each.name, run.id, round(run.started + number / 1e6, 6), each.status.outcome, each.seconds)
        for number, each in enumerate(ran, 1)
        if each.name not in known
    ]
    if missing:
        history.append(path, *missing)


def keep_descriptions(build: str, ctest: Invocation) -> None:
    """For a report of a copy of the tree, in which CTest cannot be asked. Once after each configuration."""
    path = Path(paths.plain_tests_file(build))
    if not path.exists():
        with contextlib.suppress(InputError):  # the ctest that is starting will say the same
            tests = _listed(build, ctest.configuration, ctest.program)
            write_atomically({path: json.dumps({"format": _FORMAT, "tests": tests}).encode()})


def descriptions(build: Path) -> list[dict[str, Any]]:
    """Each has the keys of _TEST. No outcome depends on them, so a tree that cannot tell has none."""
    with contextlib.suppress(InputError, OSError):
        if os.path.isfile(build / "CTestTestfile.cmake"):
            return _listed(build, first_configuration(read_cache(build)))
    with contextlib.suppress(InputError, OSError, DamagedError):
        kept = records.read(paths.plain_tests_file(build), _FORMAT, {"tests": [_TEST]})["tests"]
        return [{key: test[key] for key in _TEST} for test in kept]
    return []


def _listed(build: PathLike, configuration: Sequence[str], ctest: str = "") -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "labels": properties.get("LABELS", []),
            "owner": properties.get("GEN_TESTS_OWNER", ""),
            "notes": properties.get("GEN_TESTS_NOTES", ""),
            "timeout": properties.get("TIMEOUT", 0),
            "will_fail": properties.get("WILL_FAIL", False),
        }
        for name, _, properties in list_plain(build, configuration, ctest)
    ]
