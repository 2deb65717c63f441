"""Reading the record of a tree's last run of ctest, which schedule/ctest_run.py writes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gen_tests.base.files import PathLike
from gen_tests.buildtree import ctest_log, paths, records
from gen_tests.buildtree.records import NUMBER, TEXT

FORMAT = 1
_SHAPE = {
    "id": str,
    "started": float,
    "host": TEXT,
    "devices": ([str], None),
    "shard": ({"index": int, "count": int, "split": str, "tests": ([str], None)}, None),
    "ctest": ({"parts": [{"run": str, "started": float, "log": str, "summaries": [str], "timeout": NUMBER}]}, None),
}


class Part(NamedTuple):
    """One start of CTest's tests. Only a dashboard script's run has several."""

    run: str
    started: float
    log: str  # where CTest put it, from the build folder
    summaries: list[str]  # its JUnit file, and the files that have what it printed
    timeout: float | None  # of tests that have none of their own


@dataclass(frozen=True)
class LastRun:
    id: str
    started: float
    host: str
    devices: list[str]
    shard: dict[str, Any] | None
    parts: list[Part]  # none if CTest's log could not be kept

    def skip_list_of(self, part: Part, build: PathLike) -> Path:
        if part is self.parts[-1]:
            return ctest_log.skip_list_of(Path(build, part.log))
        return Path(paths.ctest_file(build, part.run, "skips"))


def read(build: PathLike) -> LastRun:
    """Raises DamagedError, InputError for a newer format, and OSError."""
    record = records.read(paths.last_run_file(build), FORMAT, _SHAPE)
    parts = [Part(*(part.get(key) for key in Part._fields)) for part in record.get("ctest", {}).get("parts", ())]
    started = min([record["started"], *(part.started for part in parts)])
    return LastRun(record["id"], started, record.get("host", ""), record.get("devices", []), record.get("shard"), parts)
