"""A framework's own starter, such as mpiexec, has a say in the outcome.

It knows what no exit status shows: that a rank has aborted the job, or has left without taking leave.
"""

from __future__ import annotations

import threading
import time

from gen_tests.base.errors import EXIT_SKIPPED
from gen_tests.base.processes import in_background
from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.frameworks.starter import Blame, Starter
from gen_tests.outcome import Outcome
from gen_tests.protocol import events, recorder
from gen_tests.protocol.events import CaseEnded, CaseOutcome, Crashed, Event, EventLog, Recorded
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import CutShort, Exited, Inbox, Nudge
from gen_tests.supervisor.evidence import open_cases

# A rank that aborts the job exits with a status too, which says less than the starter is about to.
_SECONDS_TO_HEAR_OF_AN_ABORT = 0.2
_SECONDS_FOR_LAST_WORDS = 2.0
_BYTES_OF_LAST_WORDS = 8000


class StarterWatch:
    """Passes the ranks' exits on to the supervisor, once it is clear what the starter makes of them."""

    def __init__(self, job: Job, starter: Starter, name: str, log: str, inbox: Inbox) -> None:
        self._job, self._name, self._log, self._inbox = job, name, log, inbox
        self._starter = starter
        self._lock = threading.Lock()
        self._exits: list[Exited] = []
        self._held: list[Exited] = []
        self._status: int | None = None
        self._endings = threading.Semaphore(0)  # of the starter and of each agent, whose logs are then whole
        self._objected_at = 0.0
        self._has_blamed = False

    def rank_exited(self, exited: Exited) -> None:
        with self._lock:
            if self._objected_at and exited.time > self._objected_at:
                return  # a consequence
            self._exits.append(exited)
            if exited.status > 0:
                self._held.append(exited)
                in_background(self._release_later)
            elif self._all_are_clean() and self._status != 0:
                self._held.append(exited)  # it would end the job as a pass
            else:
                self._inbox.put(exited)

    def starter_exited(self, status: int) -> None:
        with self._lock:
            self._status = status
            if status == 0 and not self._objected_at:
                self._release()
        self._endings.release()
        if status:
            self.starter_objects()

    def agent_ended(self) -> None:
        self._endings.release()

    def starter_objects(self) -> None:
        """It is ending the job."""
        with self._lock:
            if not self._objected_at:
                self._objected_at = time.time()
                in_background(self._conclude)

    def _all_are_clean(self) -> bool:
        return sum(each.status == 0 for each in self._exits) == self._job.ranks

    def _release_later(self) -> None:
        time.sleep(_SECONDS_TO_HEAR_OF_AN_ABORT)
        with self._lock:
            if self._objected_at:
                return
            if not self._has_blamed and (blame := self._blame([])):  # Open MPI says so long before it acts
                self._record(blame)
            self._release()

    def _release(self) -> None:
        while self._held:
            self._inbox.put(self._held.pop(0))

    def _conclude(self) -> None:
        give_up = time.monotonic() + _SECONDS_FOR_LAST_WORDS
        for _ in range(self._job.ranks + 1):
            self._endings.acquire(timeout=max(give_up - time.monotonic(), 0))
        with self._lock:
            left = [each.rank for each in self._exits if each.status == 0]
            if not self._has_blamed and (blame := self._blame(left)):
                self._record(blame)
            elif not any(each.status for each in self._exits):
                cause = f"{self._name} has ended the job\n{tail(self._log, _BYTES_OF_LAST_WORDS)}"
                self._inbox.put(CutShort(Outcome.FAILED, cause.rstrip()))
                return
            self._release()

    def _blame(self, left: list[int]) -> Blame | None:
        logs = [self._log, *(paths.log_file(self._job.folder, rank) for rank in range(self._job.ranks))]
        return self._starter.who_ended_the_job([tail(log, _BYTES_OF_LAST_WORDS) for log in logs], left)

    def _record(self, blame: Blame) -> None:
        """As a failure of that rank, which takes its place in time among the others."""
        self._has_blamed = True
        when = min([self._objected_at or time.time(), *(each.time for each in self._exits if each.rank == blame.rank)])
        running = open_cases(EventLog(self._job.folder).read_all())
        found: list[tuple[int, Event]] = []
        for (rank, pid), case in running.items():
            if rank == blame.rank:
                found += [(pid, CaseOutcome(case, Outcome.FAILED, blame.text)), (pid, CaseEnded(case))]
        for pid, event in found or [(0, Crashed("", blame.text))]:
            recorder.append(events.file_in(self._job.folder), Recorded(blame.rank, pid, when, event))
        self._inbox.put(Nudge.FAILURE)


class PatientWatch(StarterWatch):
    """Leaves it to the starter when a failure ends the job, so that its output and its exit status are as ever."""

    has_aborted = False
    exit_status: int | None = None  # of the starter, once it has ended

    def rank_exited(self, exited: Exited) -> None:
        with self._lock:
            if self._objected_at and exited.time > self._objected_at:
                return
            self._exits.append(exited)
            if exited.status or len(self._exits) == self._job.ranks:
                self._held.append(exited)
            else:
                self._inbox.put(exited)

    def starter_objects(self) -> None:
        with self._lock:
            self._objected_at = self._objected_at or time.time()

    def starter_exited(self, status: int) -> None:
        for _ in range(self._job.ranks):
            self._endings.acquire()
        with self._lock:
            self.exit_status = status
            if status or len(self._exits) < self._job.ranks:
                self._explain(status)
            self._release()

    def _explain(self, status: int) -> None:
        """The supervisor has to be given a reason to stop waiting for the ranks that the starter has ended."""
        abort = self._blame([])
        self.has_aborted = abort is not None
        has_killed = len(self._exits) < self._job.ranks
        first = min((each for each in self._exits if each.status), key=lambda each: each.time, default=None)
        if first and first.status > 0 and not abort and has_killed:
            self.exit_status = first.status  # MPICH gives this or, by chance, the 9 with which it has killed the others
        blame = abort or self._blame([] if first else [each.rank for each in self._exits])
        if blame and (self._job.ranks > 1 or self._exits):
            self._record(blame)
        elif blame:
            self._inbox.put(CutShort(Outcome.FAILED, f"rank {blame.rank} failed: {blame.text}", blame.rank))
        elif not first:
            cause = f"{self._name} has ended the job with status {status}\n{tail(self._log, _BYTES_OF_LAST_WORDS)}"
            self._inbox.put(CutShort(Outcome.FAILED, cause.rstrip()))
        elif first.status == EXIT_SKIPPED and has_killed:
            self._inbox.put(CutShort(Outcome.SKIPPED, f"rank {first.rank} exited with status {EXIT_SKIPPED}"))
