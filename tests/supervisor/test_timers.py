"""The supervisor's timers, on a clock that moves only when the supervisor waits."""

import math
import queue
import time

import pytest

from gen_tests.buildtree.result import Stack
from gen_tests.outcome import Outcome
from gen_tests.protocol import recorder, variables
from gen_tests.protocol.debugging import Pause
from gen_tests.protocol.events import CaseEnded, CaseOutcome, CaseStarted, Crashed, OwnRankExited, OwnRankStarted
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import Exited, Nudge
from gen_tests.protocol.placement import Placement
from gen_tests.supervisor import loop

NO_SUCH_PID = 2**22 + 1


class Scripted:
    """The clock, the inbox and the ranks. Each step is a time, and a message, a rank's event or a function."""

    device = "cpu"

    def __init__(self, folder):
        self.folder, self.now, self.steps = str(folder), 0.0, []
        self.stacks_at, self.killed, self.pid = [], [], NO_SUCH_PID

    def get(self, timeout):
        until = math.inf if timeout is None else self.now + timeout
        while self.steps and self.steps[0][0] <= until:
            self.now, step = self.steps.pop(0)
            if isinstance(step, tuple):
                recorder.record_in(self.folder, *step, pid=self.pid)
            elif callable(step):
                step()
            else:
                return step
        assert until < 10_000, "it would wait for ever"
        self.now = until + 1e-9
        raise queue.Empty

    def empty(self):
        return True

    def stacks(self):
        self.stacks_at.append(round(self.now, 2))
        return [Stack(0, "rank 0", "the stack")]

    def kill(self, pids):
        self.killed.append((round(self.now, 1), pids))

    def start(self): ...

    def announce_more_output(self): ...

    def new_calls(self):
        return []

    def stop(self):
        return []

    def run(self, *steps, kind=JobKind.SCRIPT, **facts):
        self.steps = list(steps)
        job = Job(name="test", kind=kind, words=["test"], folder=self.folder, rerun="again", **facts)
        return loop.supervise(job, self, self)


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    scripted = Scripted(tmp_path)
    for owner, name in ((time, "monotonic"), (time, "time"), (recorder._System, "time")):
        monkeypatch.setattr(owner, name, lambda: scripted.now)
    return scripted


def case(name, began, ended):
    return (
        (began, (0, CaseStarted(name))),
        (ended, (0, CaseOutcome(name, Outcome.PASSED))),
        (ended, (0, CaseEnded(name))),
    )


def test_the_deadline(scripted):
    result = scripted.run((1, (0, CaseStarted("a"))), timeout=600, deadline=595)
    assert (result.status, result.cause) == (Outcome.TIMED_OUT, "timed out (the limit is 600 s), in a")
    assert scripted.stacks_at == [595]


def test_time_in_the_debugger_does_not_count(scripted):
    def stop_for_a_minute():
        Pause().lasting(60).write(scripted.folder)

    scripted.run((5, stop_for_a_minute), timeout=20, deadline=15, env={variables.DEBUGGER: scripted.folder})
    assert scripted.stacks_at == [75]


@pytest.mark.parametrize(("error", "seconds"), [("KeyError: 1", 0.25), ("OSError: Connection closed by peer", 1.2)])
def test_after_a_failure_the_others_get_a_moment(scripted, error, seconds):
    result = scripted.run((10, (1, CaseOutcome("a", Outcome.FAILED, error))), (10, Nudge.FAILURE), ranks=2)
    assert scripted.now == pytest.approx(10 + seconds) and "stopped: rank 0" in result.report


def test_a_nudge_without_a_failure_ends_nothing(scripted):
    result = scripted.run((1, Nudge.FAILURE), (50, Exited(0, 0, 50)), (60, Exited(1, 3, 60)), ranks=2)
    assert result.cause == "rank 1 exited with status 3"


def test_healthy_cases_that_add_up(scripted):
    ended = [*case("a", 0, 10), *case("b", 10, 25), *case("c", 25, 35)]
    result = scripted.run(*ended, (35, (0, CaseStarted("d"))), timeout=45, deadline=40)
    assert "the cases add up; 3 had ended after 35.0 s, and the slowest was b, with 15.0 s" in result.cause
    assert (result.status, result.failed, result.rerun) == (Outcome.TIMED_OUT, 0, "again")


def test_a_hang_after_healthy_cases_is_blamed(scripted):
    result = scripted.run(*case("a", 0, 5), *case("b", 5, 10), (10, (0, CaseStarted("c"))), timeout=45, deadline=40)
    assert result.cause.endswith("in c") and result.failed == 1


LAUNCHER = {"kind": JobKind.LAUNCHER, "env": {"TEST_TIMEOUT": "100"}, "timeout": 100, "deadline": 95}


@pytest.mark.parametrize("pid", [NO_SUCH_PID, 1], ids=["gone", "still dying"])
def test_a_launcher_that_kills_its_test_has_its_stacks_taken_before(scripted, pid):
    scripted.pid = pid
    result = scripted.run((1, (0, CaseStarted("a"))), (90.5, Exited(0, 1, 90.5)), **LAUNCHER)
    assert (result.cause, scripted.stacks_at) == ("timed out (the limit is 90 s), in a", [89])
    assert "the stack" in result.report


def test_a_launcher_that_does_not_gets_its_whole_time(scripted):
    steps = [*case("a", 1, 92), (94, Exited(0, 0, 94))]
    assert scripted.run(*steps, **LAUNCHER).status is Outcome.PASSED


def test_the_peers_of_an_own_rank_that_fails_are_ended(scripted, tmp_path):
    (folder := tmp_path / "launch-1").mkdir()
    started = [(1, (0, OwnRankStarted(str(folder), "worker.py", 2, rank, NO_SUCH_PID + rank))) for rank in (0, 1)]
    ending = [
        (20, (0, CaseOutcome("a", Outcome.FAILED, "EOFError"))),
        (20, (0, CaseEnded("a"))),
        (21, Exited(0, 1, 21)),
    ]

    def fail():
        recorder.record_in(str(folder), 1, Crashed("", "KeyError: 1"))
        recorder.record_in(str(folder), 1, OwnRankExited(str(folder), 1, 1))

    steps = [(0, (0, CaseStarted("a"))), *started, (4.95, fail), *ending]
    result = scripted.run(*steps, placement=Placement(env={variables.SIMULATED_GPUS: "2"}))
    ((when, pids),) = scripted.killed
    assert 12.9 <= when <= 13.3 and pids == {NO_SUCH_PID}
    assert "rank 1 failed: KeyError: 1" in result.cause and result.ranks == 2
