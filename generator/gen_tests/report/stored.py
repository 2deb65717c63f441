"""A run's record and its attempts, as the report holds them."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from gen_tests.buildtree import attempts, records
from gen_tests.buildtree.records import NUMBER, TEXT
from gen_tests.report.outcomes import Attempt, Run
from gen_tests.report.readable import readable
from gen_tests.schedule import ctest_run

_RUN = {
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
    summaries: list[str]
    timeout: float | None  # of tests that have none of their own


class SupervisedAttempt(NamedTuple):
    id: str
    name: str
    run: str
    is_final: bool  # otherwise it is what the supervisor wrote at its start, in case it should be killed
    attempt: Attempt
    caller: int | None  # under gen-tests-mpiexec: the pid of CTest's attempt, of which this may be only a part


def read_run(path: Path, build: Path) -> tuple[Run, list[Part]]:
    record = records.read(path, ctest_run.RECORD_FORMAT, _RUN)
    parts = [Part(*(part.get(key) for key in Part._fields)) for part in record.get("ctest", {}).get("parts", ())]
    run = Run(str(build), **{name: record[name] for name in record.keys() & _RUN.keys() - {"ctest"}})
    if parts:
        run.started = min(record["started"], parts[0].started)
    return run, parts


def read_attempt(folder: Path) -> SupervisedAttempt:
    stored = attempts.read(folder)
    fields: dict[str, Any] = vars(stored) | dataclasses.asdict(stored.result) | {"status": stored.result.status.value}
    attempt = Attempt(**{name: fields[name] for name in fields.keys() & Attempt.__annotations__.keys()})
    attempt.cause, attempt.report = readable(attempt.cause), readable(attempt.report)
    for each in (*attempt.cases, *attempt.stacks):
        each["text"] = readable(each["text"])
    return SupervisedAttempt(stored.id, stored.result.name, stored.run, stored.pid is None, attempt, stored.caller)
