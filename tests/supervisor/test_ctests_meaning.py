"""A hang is CTest's Timeout, and neither damaged state nor a fault of ours looks like anything else."""

import sys

from support import PASSES, run, write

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
        from gen_tests.run.entry import ctest
        from gen_tests.run.supervise import judge
        judge.judge = lambda *_: 1 / 0
        print("status", ctest.main(sys.argv[1:], time.monotonic()))
    """
    output = run(sys.executable, "-c", program, project.build, "test_a", status=None)
    for part in ("a fault in gen_tests itself", "Traceback", "ZeroDivisionError", "status 1"):
        assert part in output
