"""Ranks that PyTorch's own starters, a pool or a plain Popen start, in rows without `ranks`."""

import pytest

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def rows(run_inputs):
    return run_inputs("torch", env={"GLOO_SOCKET_IFNAME": "lo"})


def test_a_crash_is_blamed_on_its_own_rank_and_line(rows):
    row = rows["test_spawned_crash"]
    assert (row["status"], row["first_rank"], row["ranks"]) == ("failed", 1, 2), row["output"]
    assert "rank 1 was killed by SIGSEGV" in row["cause"]
    assert 'test_spawned_crash.py", line 17 in test_step' in row["report"]
    assert "; 2 ranks;" in row["output"].splitlines()[-1]


@pytest.mark.parametrize(
    ("case", "beginning", "further"),
    [
        ("test_raises", "rank 1 failed:", "ValueError: the batch is empty"),
        ("test_is_killed", "rank 1 was killed by SIGKILL", "rank 0 waited in barrier(), at test_fails.py:29"),
        ("test_the_backend_gives_up", "rank 0 failed:", 'test_fails.py", line 40 in wait_for_a_batch'),
        ("test_the_backend_gives_up", "rank 0 failed:", "rank 0 got an error while it waited for rank 1"),
        ("test_in_an_environment_of_the_tests_making", "rank 1 was killed by SIGABRT", 'abort.py", line 7'),
        ("test_for_a_reason_of_its_own", "test_fails.py:57", "assert 1 == 2"),
    ],
)
def test_each_case_has_its_own_cause(rows, case, beginning, further):
    text = rows["test_fails"]["cases"][case]["text"]
    assert text.startswith(beginning) and further in text, text


@pytest.mark.parametrize(
    ("case", "beginning", "further"),
    [
        ("test_beside_a_newer_world", "rank 1 was killed by SIGKILL", "rank 0 waited in barrier()"),
        ("test_after_an_expected_failure", "rank 1 failed:", "ValueError: the real fault"),
        ("test_after_an_expected_failure_in_the_same_workers", "rank 1 failed:", "ValueError: the real fault"),
        ("test_after_a_recovery", "test_many_worlds.py:", "in an earlier world:\nrank 0 failed:"),
        ("test_with_another_peer", "rank 1 failed:", "ValueError: the real fault"),
        ("test_in_a_worker_that_was_a_rank", "concurrent.futures", "ValueError: before any world"),
    ],
)
def test_of_several_worlds_the_right_one_is_blamed(rows, case, beginning, further):
    text = rows["test_many_worlds"]["cases"][case]["text"]
    assert text.startswith(beginning) and further in text, text


def test_a_worker_is_as_it_was_once_its_world_is_destroyed(rows):
    row = rows["test_many_worlds"]
    assert row["cases"]["test_a_destroyed_world_is_freed"]["status"] == "passed", row["output"]
    assert "between two worlds" in row["output"] and "[rank 1] between" not in row["output"]


def test_the_tests_own_verdict_stands(rows):
    row = rows["test_passes"]
    assert [case["status"] for case in row["cases"].values()] == ["passed"] * 4, row["output"]
    assert row["status"] == "passed" and "a case passed although one of its ranks had not" in row["notes"]


def test_a_rank_that_leaves_its_world_and_then_fails_has_not_finished(rows):
    row = rows["test_leaves_then_fails"]
    assert (row["status"], len(row["cases"])) == ("passed", 2), row["output"]


def test_the_largest_world_is_counted_and_its_lines_are_marked(rows):
    row = rows["test_passes"]
    assert row["ranks"] == 4 and "[rank 3] 3 counts 4" in row["output"], row["output"]


def test_a_disagreement_names_its_case_in_a_pool_that_outlives_it(rows):
    row = rows["test_pool_disagrees"]
    assert row["status"] == "failed" and "the ranks disagree" in row["report"], row["output"]
    assert "in test_pool_disagrees.test_second" in row["report"]


def test_a_hang_shows_the_error_that_the_pool_has_kept(rows):
    row = rows["test_pool_hangs"]
    assert "before that, rank 1 failed: KeyError: 'labels'" in row["cause"], row["output"]
    assert "rank 0 waits for rank 1" in row["report"]


def test_a_launcher_that_runs_torchrun(rows):
    row = rows["test_torchrun"]
    assert row["ranks"] == 2 and "rank 1 was killed by SIGABRT" in row["cause"], row["output"]


def test_a_guard_in_every_worker_is_a_skip(rows):
    row = rows["test_guard_in_worker"]
    assert row["status"] == "skipped" and "checked nothing" in row["cause"], row["output"]
    cases = rows["test_guards"]["cases"]
    expected = {name: "skipped" if "left" in name else "passed" for name in cases}
    assert len(cases) == 10 and {name: case["status"] for name, case in cases.items()} == expected
