"""Each rule, and beside it the correct programs that come nearest to breaking it."""

from dataclasses import replace

import pytest

from gen_tests.calls.check import Scope
from gen_tests.calls.entries import Raised, Signature
from gen_tests.calls.wording import last_calls_text
from model_ranks import MAX, SUM, Job, new_group, recv, send

FROM_0, BARRIER = Signature("broadcast", "float32", (4,), peer=0), Signature("barrier")


def change(job, rank, **progress):
    job.progress[rank] = replace(job.progress[rank], **progress)


def test_a_mismatch_names_the_odd_rank():
    job = Job(4)
    for rank in job.ranks:
        for _ in range(40):
            rank.call(SUM)
    for number, rank in enumerate(job.ranks):
        rank.call(MAX if number == 2 else SUM, case="TestNorm.test_clip", line=91 if number == 2 else 88)
        for _ in range(20):
            rank.call(SUM)
    alarm = job.alarm()
    assert alarm.ranks == (2,)
    assert alarm.text == (
        "the ranks disagree on call 41 of group [0, 1, 2, 3], in TestNorm.test_clip:\n"
        "  ranks 0, 1, 3  all_reduce(float32[4], SUM)  model.py:88\n"
        "  rank 2         all_reduce(float32[4], MAX)  model.py:91"
    )
    shown = job.check.conclude(job.progress, None).ranks
    assert len({call.key for rank in shown for call in rank.calls if call.marked}) == 1
    assert "> 41  [0, 1, 2, 3]  all_reduce(float32[4], MAX)  model.py:91" in last_calls_text(shown)


@pytest.mark.parametrize(
    ("one", "other", "is_wrong"),
    [((), (1,), False), ((2, 3), (6,), False), ((2, 3), None, False), ((2, 3), (3, 2), True), ((4,), (8,), True)],
)
def test_shapes(one, other, is_wrong):
    job = Job(2)
    job.ranks[0].call(send(1, shape=one))
    job.ranks[1].call(recv(0, shape=other))
    assert bool(job.alarm()) == is_wrong


def test_a_finding_must_last():
    job = Job(2)
    job.ranks[0].enter(SUM)
    job.ranks[1].enter(MAX)
    assert [job.check.is_certain(job.progress, now) for now in (0, 0.1, 1)] == [False, False, True]


def test_a_cycle_leaves_out_nobody_but_a_slow_rank_breaks_it():
    job = Job(3)
    job.ranks[0].enter(recv(1))
    job.ranks[1].enter(recv(2))
    assert job.alarm() is None
    assert [rank.state for rank in job.check.conclude(job.progress, 99).ranks] == [
        "waits for rank 1",
        "waits for rank 2",
        "is in no recorded call",
    ]
    job.ranks[2].enter(recv(0))
    assert job.alarm().text.startswith("deadlock: ranks 0, 1, 2 wait for each other, in a:")


def test_another_thread_may_still_make_the_missing_call():
    job = Job(2)
    job.ranks[0].enter(recv(1), threads=2)
    job.ranks[1].enter(recv(0))
    assert job.alarm() is None
    job.ranks[0].enter(SUM, thread=2, threads=2)
    assert job.alarm().kind == "deadlock"


@pytest.mark.parametrize("on_host", [True, False])
def test_two_sends_are_a_deadlock_only_where_nothing_buffers_them(on_host):
    job = Job(2, on_host)
    job.ranks[0].enter(send(1))
    job.ranks[1].enter(send(0))
    assert bool(job.alarm()) == on_host


def test_a_broadcast_needs_only_its_root():
    job, from_0 = Job(3), Signature("broadcast", peer=0)
    job.ranks[0].enter(from_0)
    job.ranks[1].enter(from_0)
    job.ranks[2].enter(recv(1))
    assert job.alarm() is None


def test_a_send_that_nobody_receives():
    job = Job(2)
    job.ranks[0].issue(send(1))
    assert job.alarm() is None
    job.ranks[1].finish()
    assert job.alarm().text.startswith("nobody receives message 1 from rank 0 to rank 1 of group [0, 1], in a:")


def test_a_listener_may_outlive_its_peer():
    job = Job(2)
    job.ranks[0].issue(recv(1))
    job.ranks[0].enter(recv(1), thread=2, threads=2)
    job.ranks[1].finish()
    assert job.alarm() is None


def test_a_receive_from_any_rank_may_take_any_message():
    job = Job(3)
    job.ranks[1].issue(send(0, dtype="int32"))
    job.ranks[1].issue(send(0))
    job.ranks[0].call(recv(None, dtype="int32"))
    job.ranks[0].call(recv(1))
    for rank in job.ranks:
        rank.finish()
    assert job.alarm() is None
    assert job.unjudged() == [
        "the messages to rank 0 in group [0, 1, 2] (a receive from any rank may take any of them)"
    ]


def test_a_rank_that_crashed_or_failed_has_not_finished():
    job = Job(3)
    job.ranks[0].enter(SUM)
    job.ranks[1].write(has_ended=True)
    job.ranks[2].finish()
    change(job, 2, has_failed=True)
    assert job.alarm() is None


def test_a_call_may_pair_up_with_one_from_native_code():
    job = Job(2)
    job.ranks[0].call(MAX)
    job.ranks[0].call(SUM)
    job.ranks[1].misses()
    job.ranks[1].call(SUM)
    job.ranks[1].finish()
    assert job.alarm() is None
    assert job.unjudged() == [
        "some calls of group [0, 1] (C++ makes them)",
        "the calls of group [0, 1] (C++ makes them, on some ranks only)",
    ]


def test_a_rank_may_have_made_its_last_call_from_native_code():
    job = Job(2, on_host=False)
    job.ranks[0].call(SUM)
    job.ranks[1].misses()
    job.ranks[1].finish()
    assert job.alarm() is None


def test_the_check_goes_on_after_native_calls_on_every_rank():
    job = Job(2)
    for rank in job.ranks:
        rank.misses()
    job.ranks[0].enter(SUM)
    job.ranks[1].finish()
    assert job.alarm().kind == "abandoned"


def test_an_error_that_the_test_expects_is_no_call():
    job = Job(2)
    job.ranks[0].fails(MAX)
    job.ranks[0].call(SUM)
    job.ranks[1].call(SUM)
    job.ranks[1].finish()
    assert job.alarm() is None
    assert job.unjudged() == ["the calls of group [0, 1] from number 2 on (a call raised an error on some ranks only)"]


def test_the_check_goes_on_after_an_error_on_every_rank():
    job = Job(2)
    for rank, signature in zip(job.ranks, (SUM, MAX), strict=True):
        rank.fails(SUM)
        rank.call(signature)
    assert "call 2 of" in job.alarm().text


def test_a_backends_error_is_explained_once_it_has_failed_the_test():
    job = Job(2)
    job.ranks[0].finish()
    job.ranks[1].fails(SUM)
    assert job.alarm() is None
    assert job.check.conclude(job.progress, 99).disagreement.text.startswith("rank 1 waits for rank 0, which has fin")


@pytest.mark.parametrize("then", [lambda job: job.ranks[1].finish(), lambda job: change(job, 1, passed={"a"})])
def test_an_error_that_the_test_got_over_does_not_explain_a_later_failure(then):
    job = Job(2)
    job.ranks[0].finish()
    job.ranks[1].fails(SUM)
    then(job)
    assert job.check.conclude(job.progress, 99).disagreement is None


def test_a_scope_shows_only_its_own_ranks_and_only_as_they_were():
    job = Job(2)
    job.ranks[0].fails(SUM, line=29)
    scope = Scope({rank.member.pid for rank in job.ranks}, 0, next(job.clock))
    job.world(2, address="port 2")[0].enter(SUM, line=41)
    assert [call.line for call in job.check.conclude({}, scope.end, scope).ranks[0].calls] == [29]
    job.ranks[0].enter(SUM, line=50)
    assert job.check.conclude({}, scope.end, scope) is None


def test_what_follows_a_failure_is_not_its_cause():
    job = Job(2)
    job.ranks[0].enter(SUM)
    failed_at = next(job.clock)
    job.ranks[1].enter(MAX, case="b")
    assert job.check.conclude(job.progress, failed_at).disagreement is None


@pytest.mark.parametrize(
    "then",
    [
        lambda rank: rank.enter(SUM, case="b"),
        lambda rank: rank.enter(MAX, case="b", within="helper"),
        lambda rank: rank.finish(),
    ],
)
def test_a_rank_that_skipped_is_accused_once_the_call_can_no_longer_come(then):
    job = Job(2)
    job.ranks[0].enter(SUM)
    change(job, 1, skipped={"a": "no fast link"})
    assert job.alarm() is None
    then(job.ranks[1])
    assert job.alarm().text.endswith('rank 1  skipped it: "no fast link"')


@pytest.mark.parametrize(
    ("one", "other", "within"),
    [(send(1), recv(0), None), (FROM_0, FROM_0, None), (BARRIER, BARRIER, None), (FROM_0, FROM_0, "helper")],
)
def test_one_case_may_hand_something_to_another(one, other, within):
    job = Job(2)
    change(job, 0, skipped={"b": "for rank 1"})
    change(job, 1, skipped={"a": "for rank 0"})
    job.ranks[0].call(one, within=within)
    job.ranks[1].call(other, case="b", within=within)
    assert (job.alarm(), job.unjudged(), job.check.coverage().judged) == (None, [], 1)


def test_a_rank_that_is_a_call_short_is_blamed_for_the_case_that_it_skipped():
    job = Job(2)
    change(job, 1, skipped={"a": "no fast link"})
    job.ranks[0].call(BARRIER)
    job.ranks[0].enter(BARRIER, case="b", line=99)
    job.ranks[1].call(BARRIER, case="b", line=99)
    assert job.alarm() is None
    job.ranks[1].finish()
    assert job.alarm().text.startswith("rank 0 waits for rank 1, which has skipped the case, in call 1 of")


def test_a_case_that_the_runner_broke_off_makes_no_more_calls():
    job = Job(2)
    change(job, 1, skipped={"a": "simulated GPUs lack streams"}, broken_off=["a"])
    job.ranks[0].call(SUM, within="helper")
    job.ranks[1].call(SUM, case="b", within="helper")
    assert job.alarm().kind == "abandoned"


def test_a_helpers_call_in_different_cases_is_noted_and_explains_what_follows():
    job = Job(2)
    job.ranks[0].call(SUM, within="helper")
    job.ranks[1].call(SUM, case="b", within="helper")
    crossing = "call 1 of group [0, 1] was made in different cases: by rank 0 at model.py:88, in a and rank 1 at"
    assert job.alarm() is None
    assert crossing in job.unjudged()[0]
    job.ranks[0].enter(SUM, case="b")
    job.ranks[1].finish()
    assert f"Before that, {crossing}" in job.alarm().text


@pytest.mark.parametrize("is_deadlock", [True, False])
@pytest.mark.parametrize(
    ("of_call", "of_wait", "deadline", "named_at"),
    [(0, 0, 99, 1), (5, 0, 99, 11), (1800, 5, 99, 11), (1800, 0, 9999, 1), (50, 0, 40, 1)],
)
def test_a_wait_is_given_its_own_timeout(is_deadlock, of_call, of_wait, deadline, named_at):
    job = Job(2)
    job.ranks[0].wait(job.ranks[0].issue(SUM, timeout=of_call), timeout=of_wait)
    job.ranks[1].enter(recv(0)) if is_deadlock else job.ranks[1].finish()
    assert next(now for now in range(99) if job.check.is_certain(job.progress, now, deadline)) == named_at


def test_a_deadlock_that_its_timeout_ends_is_named_only_if_the_test_fails():
    job = Job(2)
    serial = job.ranks[0].enter(SUM, timeout=5)
    job.ranks[1].enter(recv(0))
    assert job.alarm() is None
    job.ranks[0].write(Raised(1, (serial,)))
    assert job.check.conclude(job.progress, None).disagreement is None
    assert job.check.conclude(job.progress, 99).disagreement.kind == "deadlock"


@pytest.mark.parametrize(
    ("lists", "is_wrong"),
    [
        ([(0, 1), (0, 1), (0, 1), (0, 1)], False),
        ([(0,), (1,), (2,), (3,)], False),
        ([(0, 1), (0, 1), (2,), (0, 2)], False),
        ([(0, 1), (0, 1), None, None], False),
        ([(0, 1), (0, 1), (2, 3), (2, 3)], True),
        ([(0, 1), (1,), (0, 1), (0, 1)], True),
    ],
)
def test_new_group_with_different_lists(lists, is_wrong):
    job = Job(4)
    for rank, ranks in zip(job.ranks, lists, strict=True):
        if ranks:
            rank.call(new_group(*ranks), group=0)
        rank.finish()
    assert bool(job.alarm()) == is_wrong


def test_new_group_waits_only_for_its_members():
    job = Job(3)
    job.ranks[0].enter(new_group(0, 1), group=0)
    job.ranks[2].finish()
    assert job.alarm() is None
    job.ranks[1].finish()
    assert job.alarm().text.startswith("rank 0 waits for rank 1, which has finished, in call 1 of new_group")


def test_a_call_that_was_only_queued_is_shown_after_a_timeout():
    job = Job(2, on_host=False)
    job.ranks[0].call(SUM)
    waiting, _ = job.check.conclude(job.progress, None).ranks
    assert (waiting.state, waiting.calls[0].marked) == ("has started a call that waits for rank 1", True)


def test_a_fixture_may_run_in_different_cases():
    job = Job(2)
    change(job, 1, skipped={"a": "not for this rank"})
    job.ranks[0].enter(SUM, case="")
    assert job.alarm() is None
    job.ranks[1].enter(SUM, case="b")
    assert job.alarm() is None


@pytest.mark.parametrize(("plan", "says"), [(("b", "a"), "different orders; case 1 is"), (("a", "b", "c"), "also c")])
def test_plans(plan, says):
    job = Job(3)
    change(job, 0, plan=None)
    assert job.alarm() is None
    change(job, 2, plan=plan)
    assert says in job.alarm().text


def test_nothing_is_concluded_from_entries_that_were_lost():
    job = Job(2)
    job.ranks[0].enter(SUM, group=2)
    job.ranks[1].write(has_gap=True)
    job.ranks[1].enter(SUM)
    assert job.alarm() is None
    job.ranks[0].returns()
    job.ranks[0].enter(MAX)
    assert job.alarm().kind == "mismatch"
    assert job.unjudged() == ["some calls of rank 1 (they came faster than its record was read)"]


def test_worlds_are_told_apart():
    job = Job(2)
    beside = job.world(2, address="port 2")
    for first, other in zip(job.ranks, beside, strict=True):
        first.call(SUM)
        other.call(MAX)
        first.finish()
    after = job.world(2)
    for rank in after:
        rank.call(MAX)
    assert job.alarm() is None
    after[0].call(SUM)
    after[1].call(MAX)
    assert "call 2 of" in job.alarm().text


def test_worlds_that_cannot_be_told_apart_are_not_judged():
    job = Job(2)
    job.world(2)
    job.ranks[0].call(SUM)
    job.ranks[1].call(MAX)
    assert job.alarm() is None
    assert job.unjudged() == ["the calls of a world of 2 ranks (another met at the same address)"]
