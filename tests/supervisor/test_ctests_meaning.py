"""A hang is CTest's Timeout, and neither damaged state nor a fault of ours looks like anything else."""

import sys

import pytest

from support import PASSES, PROJECT, WITH_OUR_MACROS, run, write

HANGS_ONCE = """
    import os, time, unittest
    class T(unittest.TestCase):
        def test_it(self):
            if not os.path.exists(mark := os.environ["TEST_MARK"] + "/hung"):
                open(mark, "w").close()
                time.sleep(99)
"""


def test_a_hang_is_a_timeout_with_stacks_and_is_retried(project):
    project.write("name,timeout\ntest_a,8", test_a=HANGS_ONCE)
    outcomes = project.ctest("--repeat", "after-timeout:2", "--output-on-failure")
    assert "***Timeout" in project.log and "in test_it" in project.log
    assert outcomes["test_a"].status == "Passed" and project.processes() == []


def test_a_damaged_result_heals(project):
    project.write("name\ntest_a", test_a=PASSES).ctest()
    for content in (b"", b"[]", b"\0" * 99, b'{"format": 1}'):
        for result in project.build.glob("GenTests/tests/test_a/*/result.json"):
            result.write_bytes(content)
        assert project.ctest()["test_a"].status == "Passed"
        project.gen_tests("report", project.build)


def test_the_timeout_scale_reaches_a_launch(tmp_path):
    write(tmp_path, {"sleeps.py": "import time; time.sleep(99)"})
    command = [sys.executable, "-m", "gen_tests", "launch", "--timeout", 100, tmp_path / "sleeps.py"]
    env = {"GEN_TESTS_TIMEOUT_SCALE": 0.01, "TMPDIR": tmp_path}
    assert "timed out (the limit is 1 s)" in run(*command, env=env, status=1)


def test_a_fault_of_ours_shows_its_traceback(project):
    project.write("name\ntest_a", test_a=PASSES).configure()
    program = """if 1:
        import sys, time
        from gen_tests.supervisor.entry import ctest
        from gen_tests.supervisor import judge
        judge.judge = lambda *_: 1 / 0
        print("status", ctest.main(sys.argv[1:], time.monotonic()))
    """
    output = run(sys.executable, "-c", program, project.build, "test_a", status=None)
    for part in ("a fault in gen_tests itself", "Traceback", "ZeroDivisionError", "status 1"):
        assert part in output


def test_will_fail_expects_a_failure_of_the_test_itself(project):
    modules = {"test_fails": "def test_it(): assert 0", "test_bad_import": "import not_installed", "test_empty": ""}
    top = f"{WITH_OUR_MACROS}set_tests_properties({' '.join(modules)} PROPERTIES WILL_FAIL TRUE)"
    outcomes = project.write("\n".join(["name", *modules]), top=top, **modules).ctest()
    assert [outcomes[name].status for name in modules] == ["Passed", "Failed", "Failed"]
    assert "No module named 'not_installed'" in project.gen_tests("report", project.build, status=1)


def test_a_test_that_cannot_start_is_no_skip(project):
    tests = """
        enable_testing()
        add_test(NAME gone COMMAND nowhere)
        add_test(NAME slow COMMAND sleep 99)
        add_test(NAME skips COMMAND false)
        set_tests_properties(slow PROPERTIES TIMEOUT 1)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
    """
    outcomes = project.write(top=PROJECT + tests).ctest()
    assert [outcomes[name].status for name in ("gone", "slow", "skips")] == ["Not Run", "Timeout", "Skipped"]


@pytest.mark.parametrize("left", range(5))
def test_a_limit_of_processes_is_named(project, left):
    """The kernel does not hold root to such a limit, so the refusals are played. Each fork has its own count."""
    project.write("name,ranks\ntest_a,2", test_a=PASSES).configure()
    program = f"""if 1:
        import errno, os, sys, threading, time
        from gen_tests.supervisor.entry import ctest
        left = iter(range({left}))
        def limited(start, error):
            def start_if_allowed(*arguments):
                if next(left, None) is None: raise error
                return start(*arguments)
            return start_if_allowed
        os.fork = limited(os.fork, OSError(errno.EAGAIN, "try again"))
        threading.Thread.start = limited(threading.Thread.start, RuntimeError("can't start new thread"))
        sys.exit(ctest.main(sys.argv[1:], time.monotonic()))
    """
    output = run(sys.executable, "-c", program, project.build, "test_a", env=project.mark, status=1)
    assert "the limit of processes is reached" in output and "please report" not in output
    assert project.processes() == []
