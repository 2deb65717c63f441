import subprocess
import sys
import unittest

import pytest

pytest.importorskip("numpy")

from gen_tests.testing import Command, Script, assert_parity


@pytest.fixture(autouse=True)
def cwd(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    return tmp_path / "cwd"


def shell(line, **options):
    return Command(["sh", "-c", line], **options)


def writes(numbers):
    return shell(f"echo training; echo {numbers} > result.txt")


def test_success_leaves_nothing(cwd):
    assert_parity(writes("1 7 2.0000001 7"), shell("echo $N > out", env={"N": "1 2"}, result="out"), stride=2)
    assert list(cwd.iterdir()) == []


def test_a_script_on_ranks_against_a_command(tmp_path):
    pytest.importorskip("paddle")
    script = tmp_path / "ranks.py"
    script.write_text(
        "import sys, numpy, paddle, paddle.distributed as dist\n"
        "dist.init_parallel_env()\n"
        "total = paddle.to_tensor([dist.get_rank() + 1.0, float(sys.argv[1])])\n"
        "dist.all_reduce(total)\n"
        "if dist.get_rank() == 0: numpy.save('total.npy', total.numpy())\n"
    )
    assert_parity(Script(script, 3, [5], result="total.npy"), writes("6 15"))
    with pytest.raises(AssertionError, match=r"first at index 0: candidate 3\.0, reference 6\.0"):
        assert_parity(Script(script, 2, [5], result="total.npy"), writes("6 15"))


def test_a_mismatch_keeps_logs_results_and_a_plot(cwd):
    with pytest.raises(AssertionError, match="first at index 1") as failure:
        assert_parity(writes("1 2"), writes("1 2.00001"))
    (kept,) = cwd.iterdir()
    assert f"plot: {kept}/mismatch.svg\nThe logs and results are in {kept}" in str(failure.value)
    assert (kept / "mismatch.svg").read_text().startswith("<svg")
    assert (kept / "reference/result.txt").read_text() == "1 2.00001\n"
    for side in ("candidate", "reference"):
        assert any("training" in log.read_text() for log in (kept / side / "logs").glob("*.log"))


@pytest.mark.parametrize(
    ("candidate", "reference", "message"),
    [
        (shell("true"), writes(1), "the candidate ended without writing"),
        (writes(1), shell("true"), "the reference ended without writing"),
        (writes(""), writes(""), "holds no numbers"),
        (writes("nan"), writes("nan"), "value 0 is nan"),
        (writes("1 nan"), writes(1), "value 1 is nan"),
        (writes("1 1 1"), writes(1), "wrote 3 values"),
        (shell("mkdir result.txt"), writes(1), "Is a directory"),
        (shell("echo 1 > result.txt; exit 3"), writes(1), "the candidate failed: .* status 3"),
        (writes(1), Command(["no-such-program"]), "(?s)the reference failed: .*no-such-program"),
    ],
)
def test_what_is_no_parity(candidate, reference, message):
    with pytest.raises(AssertionError, match=message):
        assert_parity(candidate, reference, stride=2)


def test_a_side_that_hangs():
    with pytest.raises(AssertionError, match="the candidate timed out"):
        assert_parity(shell("echo 1 > result.txt; sleep 60"), writes(1), timeout=0.5)


def test_an_earlier_runs_file_is_neither_used_nor_removed(cwd):
    old = cwd / "result.txt"
    old.write_text("1")
    with pytest.raises(AssertionError, match="ended without writing"):
        assert_parity(shell("true"), writes(1))
    with pytest.raises(AssertionError, match="exists before it has run"):
        assert_parity(shell("true", result=old), writes(1))
    assert old.read_text() == "1"


def test_the_reference_cannot_inherit_a_result_at_a_fixed_path(cwd):
    fixed = cwd / "fixed.txt"
    writer = Command(["sh", "-c", 'echo 1 > "$0"', fixed], result=fixed)
    assert_parity(writer, writer)
    assert list(cwd.iterdir()) == []
    with pytest.raises(AssertionError, match="the reference ended without writing"):
        assert_parity(writer, shell("true", result=fixed))


def test_a_skipped_side_is_a_skip(cwd):
    with pytest.raises(unittest.SkipTest, match="the reference skipped: no licence"):
        assert_parity(writes(1), shell("echo no licence; exit 77"))
    assert list(cwd.iterdir()) == []


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: assert_parity("train.py", writes(1)), "pass Script"),
        (lambda: assert_parity(writes(1), writes(1), stride=0), "stride is 0"),
        (lambda: assert_parity(writes(1), writes(1), atol=float("nan")), "atol is nan"),
        (lambda: assert_parity(writes(1), writes(1), rtol=float("inf")), "rtol is inf"),
        (lambda: assert_parity(writes(1), writes(1), timeout=0), "timeout is 0"),
        (lambda: Command("python train.py"), "pass a list"),
        (lambda: Command([]), "words is empty"),
        (lambda: Script(__file__, 0), "ranks is 0"),
        (lambda: Script(__file__, 2, "adam"), "pass a list"),
        (lambda: Script("absent.py"), "absent.py does not exist"),
    ],
)
def test_bad_arguments_run_nothing(cwd, mistake, message):
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match=message):
        mistake()
    assert list(cwd.iterdir()) == []


def test_importing_it_loads_neither_numpy_nor_paddle():
    code = "import sys, gen_tests.parity; print({'numpy', 'paddle'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
