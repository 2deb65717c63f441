"""Each attempt at a test has a folder with its logs and its result.json, which only this module writes and reads."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import re
from dataclasses import field
from typing import Any, TypeVar

from gen_tests.base.errors import InputError
from gen_tests.base.files import PathLike, write_atomically
from gen_tests.base.frozen import dataclass
from gen_tests.base.removing import remove_folder
from gen_tests.buildtree import paths, records
from gen_tests.buildtree.records import COUNT, FLAG, NUMBER, TEXT, DamagedError
from gen_tests.buildtree.result import Case, Result, Stack
from gen_tests.outcome import Outcome
from gen_tests.protocol.findings import CallsReport, Disagreement, DisagreementKind, RankCalls, ShownCall

FORMAT = 1
BY_HAND = "by-hand-"

_Dataclass = TypeVar("_Dataclass")
_CALL = {**dict.fromkeys(("key", "text", "file", "case"), str), "number": int, "line": int, "group": [int]}
_CALLS = {
    "disagreement": ({"kind": str, "text": str, "ranks": [int]}, None),
    "ranks": [{"rank": int, "state": str, "calls": [_CALL | {"marked": bool}]}],
}
_SHAPE = {
    **dict.fromkeys(("id", "name", "run", "status"), str),
    **dict.fromkeys(("cause", "report", "device", "rerun", "start", "why_cold"), TEXT),
    **dict.fromkeys(("started", "seconds", "timeout"), NUMBER),
    **dict.fromkeys(("devices", "notes", "leaks", "unjudged"), ([str], None)),
    **dict.fromkeys(("first_rank", "ranks", "pid", "judged_calls", "strict_seed", "exit_status", "caller"), COUNT),
    **dict.fromkeys(("is_simulated", "cause_names_the_rank", "has_no_cases", "is_untested"), FLAG),
    "late_ranks": ([int], None),
    "cases": ([{"id": str, "status": str, "seconds": float, "text": str}], None),
    "stacks": ([{"rank": COUNT, "title": str, "text": str}], None),
    "calls": (_CALLS, None),
}


@dataclass(frozen=True, kw_only=True)
class StoredAttempt:
    result: Result
    id: str  # the test's
    run: str
    started: float | None = None
    seconds: float = 0
    timeout: float = 0
    devices: list[str] = field(default_factory=list)
    caller: int | None = None  # under gen-tests-mpiexec, the pid that ctest started; a script may call it often
    pid: int | None = None  # of its supervisor, until it ends. The result is then the one that stands if that is killed


def begin(build: str, test_id: str, run: str) -> str:
    """A new attempt's folder. Those of earlier runs go."""
    parent = paths.test_folder(build, test_id)
    os.makedirs(parent, exist_ok=True)
    for name in os.listdir(parent):
        folder = os.path.join(parent, name)
        if _is_outdated(folder, run):
            remove_folder(folder)
    return paths.new_numbered_folder(parent)


def last_seed(build: str, test_id: str) -> int | None:
    """Of the test's latest attempt in strict mode, if that is still there."""
    stored, parent = [], paths.test_folder(build, test_id)
    for folder in os.scandir(parent) if os.path.isdir(parent) else ():
        with contextlib.suppress(OSError, DamagedError, InputError):
            stored.append(read(folder))
    strict = [each for each in stored if each.result.strict_seed is not None]
    return max(strict, key=lambda each: each.started or 0).result.strict_seed if strict else None


def write(folder: str, attempt: StoredAttempt) -> None:
    fields = {name: value for name, value in dataclasses.asdict(attempt).items() if value is not None}
    result = fields.pop("result")
    record = json.dumps({"format": FORMAT, **fields, **result})
    write_atomically({paths.result_file(folder): record.encode()}, durable=False)


def read(folder: PathLike) -> StoredAttempt:
    """Raises DamagedError, InputError for a newer format, and OSError."""
    path = paths.result_file(folder)
    record = records.read(path, FORMAT, _SHAPE)
    try:
        parts = {
            "status": Outcome(record["status"]),
            "cases": [_made(Case, each, status=Outcome(each["status"])) for each in record.get("cases", ())],
            "stacks": [_made(Stack, each, rank=each.get("rank")) for each in record.get("stacks", ())],
            "calls": _calls(record["calls"]) if "calls" in record else None,
        }
    except ValueError:
        raise DamagedError(path) from None
    result = _made(Result, _said_only_in_words(record) | record, folder=os.fspath(folder), **parts)
    return _made(StoredAttempt, record, result=result)


def _said_only_in_words(record: dict[str, Any]) -> dict[str, bool]:
    """The fields that earlier releases did not store."""
    return {
        "is_simulated": bool(re.search(r"\d simulated GPU", record.get("device", ""))),
        "cause_names_the_rank": record.get("cause", "").startswith(f"rank {record.get('first_rank')} "),
    }


def _calls(stored: dict[str, Any]) -> CallsReport:
    found = stored.get("disagreement")
    disagreement = _made(Disagreement, found, kind=DisagreementKind(found["kind"])) if found else None
    ranks = (
        _made(RankCalls, rank, calls=tuple(_made(ShownCall, call) for call in rank["calls"]))
        for rank in stored["ranks"]
    )
    return CallsReport(disagreement, tuple(ranks))


def _made(kind: type[_Dataclass], stored: dict[str, Any], /, **converted: object) -> _Dataclass:
    """A later release may have added fields, which are passed over."""
    return kind(**{name: stored[name] for name in kind.__annotations__ if name in stored} | converted)


def _is_outdated(folder: str, run: str) -> bool:
    try:
        attempt = read(folder)
    except OSError:
        return False  # another attempt may be just about to write it
    except (DamagedError, InputError):
        return True
    if attempt.run == run:
        return False
    if run.startswith(BY_HAND) and not attempt.run.startswith(BY_HAND):
        return False  # `report` still needs what ctest ran
    return not (attempt.pid and _exists(attempt.pid))


def _exists(pid: int) -> bool:
    import psutil

    return psutil.pid_exists(pid)
