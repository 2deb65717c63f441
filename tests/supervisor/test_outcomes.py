"""Green means it ran, and red says why. One suite, run once."""

import re
import textwrap
from pathlib import Path

import pytest

CASE = "import os, subprocess, sys, time, unittest\nRANK = int(os.environ.get('PADDLE_TRAINER_ID', 0))\n"


def case(body, main=False):
    text = f"{CASE}class T(unittest.TestCase):\n    def test_it(self):\n{textwrap.indent(body, ' ' * 8)}\n"
    return text + "if __name__ == '__main__':\n    unittest.main()\n" * main


IN_C = "import ctypes\ndef in_c(): ctypes.PyDLL(None).pause()\nwhile 1: in_c()"
# name: timeout,ranks,launcher; the module; what CTest shows; what the output says
SUITE = {
    "unittest": (
        ",,",
        case("print('said')"),
        "Passed",
        r"said.*passed: 1 run, 0 skipped, 0 failed; 1 rank; device cpu[^\n]*\n\Z",
    ),
    "pytest_style": (
        ",,",
        "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_it(n, tmp_path): print('said', n)",
        "Passed",
        "said 2.*2 run",
    ),
    "both_styles": (",,", case("pass") + "def test_plain(): assert 1 == 2", "Failed", "2 run, 0 skipped, 1 failed"),
    "bad_import": (",,", "import not_installed", "Failed", "No module named 'not_installed'"),
    "bad_syntax": (",,", "def test_it(:", "Failed", "SyntaxError"),
    "exit_at_import": (",,", "import sys; sys.exit(0)", "Failed", "before its tests had finished"),
    "hard_exit": (",,", case("os._exit(0)"), "Failed", r"exited with status 0 during \S*test_it"),
    "exit_77": (",,", case("os._exit(77)"), "Failed", "exited with status 77"),
    "bad_class": (
        ",,",
        case("pass") + "    @classmethod\n    def setUpClass(cls): 1 / 0",
        "Failed",
        "ZeroDivisionError",
    ),
    "subtest": (",,", case("for n in (1, 0):\n    with self.subTest(n=n): self.assertTrue(n)"), "Failed", r"n=0"),
    "segfault": (",,", case("import ctypes; ctypes.string_at(0)"), "Failed", r"in test_it.*killed by SIGSEGV"),
    "crash_at_exit": (",,", case("import atexit; atexit.register(os._exit, 3)"), "Failed", "exited with status 3"),
    "module_skips": (",,", "import pytest\npytest.importorskip('not_installed')", "Skipped", "not_installed"),
    "some_skip": (",,", case("pass") + "    def test_2(self): self.skipTest('why')", "Passed", "1 run, 1 skipped"),
    "x_deprecated": (",,", case("assert os.environ['FLAGS_enable_pir_api'] == '0'"), "Passed", "1 run"),
    "torn_event": (
        ",,",
        case("open(os.environ['_GEN_TESTS_FOLDER'] + '/events.jsonl', 'a').write('{\"$\": \"Rec\\n')"),
        "Failed",
        "a fault in gen_tests itself.*torn",
    ),
    "after_an_earlier_case": (
        ",,",
        case("T.spoiled = True") + "    def test_later(self): assert not hasattr(T, 'spoiled')",
        "Failed",
        r"rerun: .* --case T.test_later\ngen_tests: rerun: [^\n]*build'  # all of it",
    ),
    "sh_probe_crashes": (
        ",,idle.sh",
        "import ctypes; ctypes.string_at(0)",
        "Failed",
        "a fault in gen_tests.*the probe",
    ),
    "sh_probe_crashes_beside_a_daemon": (
        ",,daemon.sh",
        "import os; os.abort()",
        "Failed",
        "a fault in gen_tests.*the probe",
    ),
    "sh_probe_leaves": (",,idle.sh", "import os; os._exit(0)", "Passed", "it has no cases"),
    "sh_leaves_at_once": (",,run.sh", "import os; os.mkdir('once'); os._exit(0)", "Passed", "it has no cases"),
    "ranks": (
        ",3,",
        case("print('I am', RANK, os.environ['OMP_NUM_THREADS'])"),
        "Passed",
        r"\[rank 2\] .*I am 2 1.*3 ranks",
    ),
    "one_rank_fails": (
        ",3,",
        case("if RANK != 1: time.sleep(99)\nraise KeyError('mine')"),
        "Failed",
        r"\Agen_tests: rank 1 failed in \S+\nTraceback.*suite/test_one_rank_fails.py.*KeyError.*stopped: rank 0, 2",
    ),
    "cause_before_effect": (
        ",2,",
        case("if RANK == 0: raise OSError('Connection closed by peer')\ntime.sleep(0.05); raise KeyError('cause')"),
        "Failed",
        r"\Agen_tests: rank 1 failed.*after that, rank 0 failed",
    ),
    "native_hang": (
        "6,,",
        case(f"subprocess.run([sys.executable, '-c', {IN_C!r}])"),
        "Timeout",
        r"timed out.*in test_it.*in in_c",
    ),
    "sh_passes": (",,run.sh", case("pass", main=True), "Passed", "1 run"),
    "sh_runs_nothing": (",,run.sh", case("pass"), "Failed", "defines tests, but none ran"),
    "sh_skips": (",,run.sh", case("self.skipTest('why not')", main=True), "Skipped", "why not"),
    "sh_hides_failure": (",,careless.sh", case("self.fail('lost')", main=True), "Failed", "lost"),
    "sh_plain_script": (",,run.sh", "print('no tests here')", "Passed", "no tests here"),
    "sh_is_noisy": (",,noisy.sh", case("self.fail('lost')", main=True), "Failed", r"lost.*more bytes are in \S"),
    "sh_hangs": (
        "16,,dist_test.sh",
        case("print('so far'); time.sleep(99)", main=True),
        "Timeout",
        r"\Agen_tests: timed out.*in test_it.*so far",
    ),
}
LAUNCHERS = {
    "idle.sh": "true",
    "daemon.sh": "sleep 60 > /dev/null 2>&1 &",
    "run.sh": "python $TEST_TARGET_NAME.py",
    "careless.sh": "python $TEST_TARGET_NAME.py > /dev/null 2>&1; exit 0",
    "noisy.sh": "{ seq 2000; python $TEST_TARGET_NAME.py; } > run.log 2>&1 || { cat -n run.log; exit 1; }",
    "dist_test.sh": "timeout -s KILL $((TEST_TIMEOUT - 10)) python $TEST_TARGET_NAME.py > run.log 2>&1",
}


@pytest.fixture(scope="module")
def outcomes(module_project):
    rows = "".join(f"test_{name},{cells}\n" for name, (cells, *_) in SUITE.items())
    modules = {f"test_{name}": module for name, (_, module, *_) in SUITE.items()}
    return module_project.write(f"name,timeout,ranks,launcher\n{rows}", LAUNCHERS, **modules).ctest("-j3")


@pytest.mark.parametrize("name", SUITE)
def test_outcome(outcomes, name):
    *_, status, says = SUITE[name]
    outcome = outcomes[f"test_{name}"]
    assert outcome.status == status and re.search(says, outcome.output, re.DOTALL), outcome.output


def test_a_failed_launcher_shows_its_cause_and_not_its_noise(outcomes):
    output = outcomes["test_sh_is_noisy"].output
    own, written = re.findall("more bytes are in (.*)", output)
    name, folder = written.split(", below ")
    logs = [Path(own), *Path(folder).rglob(name)]
    assert len(output.splitlines()) < 40 and [log.stat().st_size > 8000 for log in logs] == [True, True]


def test_each_ranks_log_is_kept(outcomes, module_project):
    logs = sorted(module_project.build.glob("GenTests/tests/test_ranks/*/rank*.log"))
    assert [f"I am {rank}" in log.read_text() for rank, log in enumerate(logs)] == [True] * 3


def test_defaults_that_ctest_sees(outcomes, module_project):
    tests = module_project.registered()
    assert (tests["test_ranks"]["PROCESSORS"], tests["test_ranks"]["TIMEOUT"], tests["test_sh_skips"]["TIMEOUT"]) == (
        3,
        120,
        350,
    )


def test_a_flood_of_output_does_not_grow_the_supervisor(project):
    body = """
        for _ in range(300): os.write(1, b"x" * 2**20)
        peak = [line for line in open(f"/proc/{os.getppid()}/status") if "VmHWM" in line][0]
        print("\\npeak", peak.split()[1])
    """
    output = project.write("name\ntest_a", test_a=case(textwrap.dedent(body))).ctest()["test_a"].output
    (log,) = project.build.rglob("rank0.log")
    assert log.stat().st_size > 300 * 2**20
    log.unlink()
    assert int(re.search(r"peak (\d+)", output)[1]) < 60_000 and len(output) < 10 * 2**20
