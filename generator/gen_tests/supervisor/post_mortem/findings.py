"""Adding crashes and sanitizers' reports to the evidence. This reads binaries, which the judge may not."""

from __future__ import annotations

import dataclasses
import re
import signal

from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.native import sanitizer_text
from gen_tests.protocol import variables
from gen_tests.protocol.events import CaseOutcome, Faulted, Recorded, SanitizerReported, is_failure
from gen_tests.protocol.job import Job
from gen_tests.supervisor.evidence import Crash, Evidence, SanitizerFinding
from gen_tests.supervisor.post_mortem import crashes

_BYTES_OF_LAST_WORDS = 30_000  # an MPI's own backtrace comes after them
_MOST_TO_LOOK_UP = 3
_CAUGHT_SIGNAL = re.compile(r"\bSIG(SEGV|ABRT|FPE|ILL|BUS)\b|memory access violation|\bsignal: ")


def added_to(evidence: Evidence, job: Job, recorded: list[Recorded]) -> Evidence:
    """`recorded` goes on to after the ranks were stopped."""
    own = [job.words[0], job.env.get(variables.PROJECT, ""), paths.build_of(job.folder) if job.binary else ""]
    own = list(filter(None, own))
    failed = {ended.rank for ended in evidence.exits if ended.status}
    failed |= {each.rank for each in evidence.recorded if _is_a_caught_signal(each)}
    faults = [(each.rank, each.event) for each in recorded if isinstance(each.event, Faulted) and each.rank in failed]
    explained = {
        rank: crashes.explained(fault, tail(paths.log_file(job.folder, rank), _BYTES_OF_LAST_WORDS), own)
        for rank, fault in faults[:_MOST_TO_LOOK_UP]
    }
    # Several ranks may have come upon the same file.
    reported = [each.event for each in recorded if isinstance(each.event, SanitizerReported)]
    findings = []
    for event in {(event.rank, event.text): event for event in reported}.values():
        if report := sanitizer_text.parsed(event.text):
            cause = ": ".join(filter(None, [sanitizer_text.place_of(report, own), report.what]))
            findings.append(SanitizerFinding(event, report.tool, cause[:300], report.tool == sanitizer_text.LSAN))
    located = [_with_its_crash(each, explained.get(each.rank)) for each in evidence.recorded]
    return dataclasses.replace(evidence, recorded=located, crashes=explained, sanitizer_findings=findings)


def _is_a_caught_signal(recorded: Recorded) -> bool:
    event = recorded.event
    return isinstance(event, CaseOutcome) and is_failure(event) and bool(_CAUGHT_SIGNAL.search(event.text))


def _with_its_crash(recorded: Recorded, crash: Crash | None) -> Recorded:
    """A test framework that catches a signal knows only the line of the case, or of its last assertion."""
    event = recorded.event
    if not (crash and crash.has_a_line and isinstance(event, CaseOutcome) and _is_a_caught_signal(recorded)):
        return recorded
    cause = f"{signal.Signals(crash.signal).name}: {crash.cause}"
    return dataclasses.replace(recorded, event=dataclasses.replace(event, text=f"{cause}\n{crash.stack}", cause=cause))
