"""Ten mistakes and a slow rank, through CTest, for each framework and backend."""

import re

import pytest

from call_backends import PADDLE, TORCH

FIRST_CALL = r"the ranks disagree on call 1 of group \[0, 1\], in "
# How the output must begin. FILE stands for the test's file.
OPENINGS = {
    "test_other_call": (
        FIRST_CALL + r"\S*test_metrics:",
        r"rank 0 all_reduce\(float32\[2\], SUM\) FILE:15",
        r"rank 1 broadcast\(float32\[2\], from rank 0\) FILE:17",
    ),
    "test_other_shape": (
        FIRST_CALL + r"\S*test_sum:",
        r"rank 0 all_reduce\(float32\[4\], SUM\) FILE:14",
        r"rank 1 all_reduce\(float32\[8\], SUM\) FILE:14",
    ),
    "test_other_dtype": (
        FIRST_CALL + r"\S*test_sum:",
        r"rank 0 all_reduce\(int32\[4\], SUM\) FILE:14",
        r"rank 1 all_reduce\(float32\[4\], SUM\) FILE:14",
    ),
    "test_other_reduction": (
        FIRST_CALL + r"\S*test_norm:",
        r"rank 0 all_reduce\(float32\[4\], SUM\) FILE:14",
        r"rank 1 all_reduce\(float32\[4\], MAX\) FILE:14",
    ),
    "test_other_root": (
        FIRST_CALL + r"\S*test_share:",
        r"rank 0 broadcast\(float32\[4\], from rank 0\) FILE:14",
        r"rank 1 broadcast\(float32\[4\], from rank 1\) FILE:14",
    ),
    "test_groups_crossed": (
        r"deadlock: ranks 0, 1 wait for each other, in \S*test_two_groups:",
        r"rank 0 all_reduce\S+ SUM\) FILE:15 waits for rank 1 in call 1 of group \[0, 1\] #2",
        r"rank 1 all_reduce\S+ SUM\) FILE:15 waits for rank 0 in call 1 of group \[0, 1\] #3",
    ),
    "test_both_receive": (
        r"deadlock: ranks 0, 1 wait for each other, in \S*test_exchange:",
        r"rank 0 recv\(float32\[2\], from rank 1\) FILE:14 waits for rank 1",
        r"rank 1 recv\(float32\[2\], from rank 0\) FILE:14 waits for rank 0",
    ),
    "test_one_more_batch": (
        r"rank 1 waits for rank 0, which has finished, in call 4 of group \[0, 1\], in \S*test_uneven_data:",
        r"rank 0 finished after call 3, all_reduce.* at FILE:14, in \S*test_uneven_data",
        r"rank 1 all_reduce\(float32\[2\], SUM\) FILE:14",
    ),
    "test_one_rank_skips": (
        r"rank 0 waits for rank 1, which has skipped the case, in call 1 of group \[0, 1\], in \S*test_a_fast_link:",
        r"rank 0 all_reduce\(float32\[2\], SUM\) FILE:15",
        r'rank 1 skipped it: "this card has no fast link"',
    ),
    "test_case_order": (
        r"the ranks have their cases in different orders; case 1 is:",
        r"rank 0 \S*test_sum\[2\]",
        r"rank 1 \S*test_sum\[3\]",
    ),
}


@pytest.fixture(scope="module", params=[*PADDLE, *TORCH], ids=str)
def outcomes(request, tmp_path_factory):
    suite = {"paddle": "disagreeing", "torch": "disagreeing_torch"}[request.param.framework]
    project = request.param.project(tmp_path_factory, suite, dict.fromkeys([*OPENINGS, "test_slow_rank"], 2))
    outcomes = project.ctest("-j4")
    assert project.processes() == []
    return outcomes


@pytest.mark.parametrize("name", OPENINGS)
def test_the_mistake_is_named_first(outcomes, name):
    status, output = outcomes[name]
    opening = "gen_tests: " + "\n ".join(OPENINGS[name]).replace("FILE", rf"{name}\.py") + "\n"
    assert re.match(opening, re.sub(" +", " ", output)), output
    assert status == "Failed"
    assert "timed out" not in output


def test_the_last_calls_follow_and_then_the_stacks(outcomes):
    output = outcomes["test_both_receive"].output
    assert re.search(r"rank 1 waits for rank 0; its last calls:\n +> 1 .*--- rank 0.*in test_exchange", output, re.S)


def test_a_slow_rank_is_no_mistake(outcomes):
    assert outcomes["test_slow_rank"].status == "Passed"
