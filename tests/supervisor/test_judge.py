"""The judge, as the pure function that it is."""

import pytest

from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree.result import Stack
from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import (
    CaseEnded,
    CaseOutcome,
    CaseStarted,
    Crashed,
    Finished,
    Launched,
    Note,
    Planned,
    Recorded,
    Unrun,
)
from gen_tests.protocol.findings import CallsReport, RankCalls
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import CutShort, Exited
from gen_tests.supervisor import memory
from gen_tests.supervisor.evidence import Evidence
from gen_tests.supervisor.judge import judge
from gen_tests.supervisor.wording import cause_in
from support import write

MODULES, SCRIPT, LAUNCHER = JobKind.MODULES, JobKind.SCRIPT, JobKind.LAUNCHER
PASSED, FAILED, SKIPPED = Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED
LOST_PEER = "RuntimeError: [gloo/transport/tcp/pair.cc:598] Connection closed by peer [127.0.0.1]:1"


def case(name, outcome=PASSED, text=""):
    return [CaseStarted(name), CaseOutcome(name, outcome, text), CaseEnded(name)]


def judged(kind, *ranks, cut_short=None, last_output=""):
    """Each rank is its events and then its exit status, or None if it is still running. Lower ranks are earlier."""
    job = Job(name="test", kind=kind, words=["test"], ranks=len(ranks) if len(ranks) > 1 else 0)
    recorded, exits = [], []
    for rank, (*events, status) in enumerate(ranks):
        recorded += [Recorded(rank, 100 + rank, rank + step / 100, event) for step, event in enumerate(events)]
        if status is not None:
            exits.append(Exited(rank, status, rank + 0.9))
    evidence = Evidence(recorded=recorded, exits=exits, cut_short=cut_short, last_output={0: last_output})
    return judge(job, evidence, adapter_for("paddle").is_lost_peer)


@pytest.mark.parametrize(
    ("kind", "rank", "outcome", "cause"),
    [
        (MODULES, [Planned(["a"]), *case("a"), Finished(), 0], PASSED, ""),
        (MODULES, [*case("a"), *case("b", SKIPPED), Finished(), 0], PASSED, ""),
        (MODULES, [*case("a", SKIPPED, "no disk"), Finished(), 0], SKIPPED, "no disk"),
        (MODULES, [*case("a", FAILED, "KeyError: 1"), Finished(), 1], FAILED, "failed in a: KeyError: 1"),
        (MODULES, [Crashed("the import", "ImportError: x"), 1], FAILED, "failed in the import: ImportError: x"),
        (MODULES, [*case("a"), 0], FAILED, "the process exited with status 0 before its tests had finished"),
        (MODULES, [*case("a"), Finished(), 3], FAILED, "the process exited with status 3"),
        (MODULES, [*case("a"), Finished(), -11], FAILED, "the process was killed by SIGSEGV"),
        (MODULES, [Finished(), 0], FAILED, "no tests were found in test"),
        (SCRIPT, [0], PASSED, ""),
        (SCRIPT, [77], SKIPPED, "it exited with status 77"),
        (SCRIPT, [Unrun("none ran"), 0], SKIPPED, "none ran"),
        (SCRIPT, [Planned(["a", "b"]), *case("a"), 0], FAILED, "the process exited with status 0, and b never ran"),
        (SCRIPT, [Planned(["a"]), 77], FAILED, "the process exited with status 77, and a never ran"),
        (LAUNCHER, [Unrun("none ran"), 0], FAILED, "none ran"),
        (LAUNCHER, [Unrun("none ran"), *case("a"), 0], PASSED, ""),
        (LAUNCHER, [*case("a", FAILED, "lost"), 0], FAILED, "failed in a: lost"),
        (LAUNCHER, [*case("a")[:2], 0], FAILED, "the launcher exited with status 0 during a"),
    ],
)
def test_one_process(kind, rank, outcome, cause):
    result = judged(kind, rank)
    assert (result.status, result.cause) == (outcome, cause)


def test_a_case_has_its_worst_outcome_on_any_rank():
    result = judged(SCRIPT, [*case("a"), *case("b", SKIPPED), 0], [*case("a", FAILED), *case("b"), 1])
    assert [(each.id, each.status) for each in result.cases] == [("a", FAILED), ("b", PASSED)]


def test_a_rank_that_leaves_before_its_cases_fails():
    result = judged(SCRIPT, [*case("a"), 0], [0])
    assert (result.status, result.first_rank) == (FAILED, 1)


@pytest.mark.parametrize(
    ("earlier", "first_rank"),
    [
        (LOST_PEER, 1),
        ("ConnectionRefusedError: [Errno 111] Connection refused", 0),
        ("BrokenPipeError: [Errno 32] Broken pipe", 0),
        (f"{LOST_PEER}\n\nDuring handling of the above exception:\n\nKeyError: 'mine'", 0),
    ],
)
def test_only_a_lost_peer_gives_way_to_a_later_failure(earlier, first_rank):
    result = judged(SCRIPT, [*case("a", FAILED, earlier), 1], [*case("a", FAILED, "KeyError: 2"), 1])
    assert result.first_rank == first_rank


def test_a_timeout_names_the_cases_that_were_running():
    result = judged(MODULES, [CaseStarted("a"), None], cut_short=CutShort(Outcome.TIMED_OUT, "timed out"))
    assert (result.status, result.cause, result.failed) == (Outcome.TIMED_OUT, "timed out, in a", 1)


def test_a_timeout_names_the_rank_that_holds_up_the_others():
    def late(recorded=(), waits=(), places=()):
        calls = CallsReport(None, tuple(RankCalls(rank, "", (), others) for rank, others in enumerate(waits)))
        stacks = [Stack(rank, "", f'  File "/src/a.py", line {line} in f') for rank, line in enumerate(places)]
        cut = CutShort(Outcome.TIMED_OUT, "timed out")
        evidence = Evidence(recorded=list(recorded), calls=calls, stacks=stacks, cut_short=cut)
        result = judge(Job(name="test", kind=MODULES, words=["test"], ranks=3), evidence, lambda _: False)
        return result.late_ranks, result.cause.partition("; ")[2]

    assert late(waits=[(1,), (2,), ()], places=[5, 6, 7]) == ([2], "others wait for rank 2: it is at a.py:7, in f")
    assert late([Recorded(0, 100, 1, Finished())]) == ([1, 2], "all have finished but ranks 1, 2")
    assert late(places=[5, 9, 5])[0] == [1]
    assert late(waits=[(1,), (2,), (0,)], places=[5, 6, 7]) == late(places=[5, 5, 5]) == ([], "")


def test_a_launch_adds_its_ranks_leaks_and_notes():
    result = judged(MODULES, [Launched(4, "cpu", ["sleep leaked"]), Note("rounded"), *case("a"), Finished(), 0])
    assert (result.ranks, result.leaks, result.notes) == (4, ["sleep leaked"], ["rounded"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Traceback:\n  File x\nValueError: bad\nsecond line", "ValueError: bad"),
        ("E   AssertionError: too far\nE   assert 1 == 2", "AssertionError: too far"),
        ("x.py:3: in test\nE   assert 1 == 2\nE    +  where 1 = f()", "assert 1 == 2"),
        (
            "AssertionError: \nNot equal to tolerance\n\nMismatch at indices:\n [0]: 1\nMax absolute difference: 0.5",
            "AssertionError: Not equal to tolerance; Max absolute difference: 0.5",
        ),
        (
            'Fatal Python error: Segmentation fault\n\nThread 0x1:\n  File "/a.py", line 1 in f'
            '\n\nCurrent thread 0x2 (most recent call first):\n  File "/venv/site-packages/lib.py", line 9 in g\n'
            '  File "/mine.py", line 7 in test_it\n  File "<frozen runpy>", line 198 in _run_module_as_main',
            'File "/mine.py", line 7, in test_it',
        ),
        ("just\nwords", "words"),
    ],
)
def test_the_line_that_says_why(text, cause):
    assert cause_in(text) == cause


def test_a_guard_on_every_rank_is_a_skip_and_on_one_it_is_not():
    guarded = [CaseStarted("a"), CaseOutcome("a", PASSED, guard="a.py:3"), CaseEnded("a"), 0]
    assert judged(SCRIPT, guarded, guarded).cause == "checked nothing: it left through the guard at a.py:3"
    assert judged(SCRIPT, guarded, [*case("a"), 0]).status is PASSED


def test_one_rank_that_exits_as_a_skip_is_named():
    result = judged(JobKind.PROGRAM, [0], [77])
    assert (result.status, result.notes) == (PASSED, ["rank 1 exited with status 77, as a skip"])


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_cgroups_limit_is_named_only_if_it_was_reached(tmp_path, monkeypatch, version):
    line, below, counts, limit = {
        "1": ("5:memory:/jobs/ours", "memory", "memory.oom_control", "memory.limit_in_bytes"),
        "2": ("0::/jobs/ours", ".", "memory.events", "memory.max"),
    }[version]
    monkeypatch.setattr(memory, "text_or_blank", lambda path: line if path.startswith("/proc") else text_or_blank(path))
    files = {f"jobs/ours/{counts}": "oom_kill 3", f"jobs/ours/{limit}": "max", f"jobs/{limit}": f"{2**32}\n"}
    write(tmp_path / below, files)
    watch = memory.MemoryLimit(str(tmp_path))
    assert watch.if_reached() == 0
    write(tmp_path / below, {f"jobs/ours/{counts}": "oom_kill 4"})
    evidence = Evidence(exits=[Exited(0, -9, 1, peak_bytes=2**31)], memory_limit=watch.if_reached())
    cause = judge(Job(name="a", kind=SCRIPT, words=["a"]), evidence, lambda _: False).cause
    assert cause.endswith("(its peak memory was 2,048 MiB; the cgroup's limit of 4,096 MiB was reached)")
