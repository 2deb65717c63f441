"""Recording events for a program, which cannot do so itself."""

from __future__ import annotations

import os

from gen_tests.outcome import Outcome
from gen_tests.protocol import recorder
from gen_tests.protocol.events import Event, is_failure
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import CutShort, Inbox, Nudge


def record(job: Job, rank: int, inbox: Inbox, event: Event, pid: int = 0) -> None:
    try:
        recorder.record_in(job.folder, rank, event, pid=pid)
    except OSError as error:
        inbox.put(CutShort(Outcome.FAILED, f"cannot record a case in {job.folder}: {error.strerror}"))
    if job.ranks > 1 and is_failure(event):
        inbox.put(Nudge.FAILURE)


def failure_text(file: str, line: str, message: str) -> str:
    """In GoogleTest's form, from which wording.py takes a cause."""
    return recorder.shortened(f"{file or 'unknown file'}:{line or 0}: Failure\n{message.strip()}")


def ran_no_case(job: Job, framework: str) -> str:
    advice = "check its filter, and that its tests are linked in and not all disabled"
    return f"{os.path.basename(job.words[0])} ran no {framework} case; {advice}"
