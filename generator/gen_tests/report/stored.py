"""A supervised attempt, as the report holds it."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from gen_tests.buildtree import attempts
from gen_tests.report.outcomes import Attempt
from gen_tests.report.readable import readable


class SupervisedAttempt(NamedTuple):
    id: str
    name: str
    run: str
    is_final: bool  # otherwise it is what the supervisor wrote at its start, in case it should be killed
    attempt: Attempt
    caller: int | None  # under gen-tests-mpiexec: the pid of CTest's attempt, of which this may be only a part


def read_attempt(folder: Path) -> SupervisedAttempt:
    stored = attempts.read(folder)
    fields: dict[str, Any] = vars(stored) | dataclasses.asdict(stored.result) | {"status": stored.result.status.value}
    attempt = Attempt(**{name: fields[name] for name in fields.keys() & Attempt.__annotations__.keys()})
    attempt.cause, attempt.report = readable(attempt.cause), readable(attempt.report)
    for each in (*attempt.cases, *attempt.stacks):
        each["text"] = readable(each["text"])
    return SupervisedAttempt(stored.id, stored.result.name, stored.run, stored.pid is None, attempt, stored.caller)
