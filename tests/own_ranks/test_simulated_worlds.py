"""On simulated GPUs, what the CPU lacks skips its own case and hides no failure, whoever has started the ranks."""

import pytest

pytest.importorskip("paddle")

LACK = "simulated GPUs lack the float16 kernel matmul"


@pytest.fixture(scope="module")
def rows(run_inputs):
    return run_inputs("paddle", env={"GEN_TESTS_DEVICE": "simulate"})


def statuses(row):
    return [case["status"] for case in row["cases"].values()]


@pytest.mark.parametrize(
    ("name", "cause", "cases"),
    [
        ("test_lack_then_fault", "test_b_sum: AssertionError", ["skipped", "failed"]),
        ("test_lack_in_a_worker", "test_b_wrong_sum: AssertionError", ["passed", "failed"]),
        ("test_lack_on_every_rank", "test_c_wrong_sum", ["skipped", "skipped", "failed"]),
        ("test_goes_on", "test_a_fault_after_a_fallback: assert (1 + 1) == 3", ["passed", "failed"]),
        ("test_popen", "rank 1 failed: ValueError: the loss is wrong", ["failed", "skipped", "skipped", "passed"]),
    ],
)
def test_a_lack_excuses_no_other_failure(rows, name, cause, cases):
    row = rows[name]
    assert row["status"] == "failed" and cause in row["cause"], row["output"]
    assert statuses(row) == cases
    assert all(case["text"] == LACK for case in row["cases"].values() if case["status"] == "skipped")


def test_ranks_that_a_lack_has_put_out_of_step_make_no_pass(rows):
    row = rows["test_lack_on_one_rank"]
    assert (row["status"], row["cause"], statuses(row)) == ("skipped", LACK, ["passed", "skipped", "skipped"])


def test_when_gloo_gives_up_the_absent_rank_shows_its_stack(rows):
    report = rows["test_worker_hangs"]["report"]
    assert "rank 0 got an error while it waited for rank 1" in report
    assert 'stuck.py", line 10, in train' in report.partition("rank 1 is at")[2].splitlines()[0]
