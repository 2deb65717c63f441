import shutil
import subprocess
from pathlib import Path

import pytest

from gen_tests.buildtree import history
from support import CMAKE_BINARIES, PASSES, ROOT, WITH_OUR_MACROS, Project, run, write

OLDEST = ROOT / ".venv/oldest-cmake/cmake/data/bin"
HOSTILE = "</script><img src=x onerror=alert(1)> ]]> & @STYLE@ `` [a](b)"
FAILS = PASSES.replace("pass", "self.assertEqual(1, 2)")
COUNTS_ATTEMPTS = """import os, unittest
class T(unittest.TestCase):
    def test_it(self):
        os.makedirs(mark := f"{os.environ['TEST_MARK']}/{__name__}", exist_ok=True)
        open(f"{mark}/{os.getpid()}", "w").close()
        assert len(os.listdir(mark)) > 1, "first try"
"""
MODULES = {
    "test_passes": PASSES + "    def test_too(self): pass\n    def test_not(self): self.skipTest('later')",
    "test_fails": f"""
        import os, time, unittest
        class T(unittest.TestCase):
            def test_it(self):
                rank, mark = os.environ["PADDLE_TRAINER_ID"], os.environ["TEST_MARK"] + "/printed"
                print("10%\\r\\x1b[32m100%\\x1b[0m of rank", rank, "\\0{HOSTILE}", flush=True)
                if rank == "0":
                    open(mark, "w").close()
                while rank != "6" or not os.path.exists(mark):
                    time.sleep(0.05)
                os.remove(mark)
                self.fail("\\x1b{HOSTILE}")
    """,
    "test_hangs": PASSES.replace("pass", "import time; time.sleep(99)"),
    "test_flaky": COUNTS_ATTEMPTS,
    "test_fails_two_ways": COUNTS_ATTEMPTS + "        raise KeyError('second try')",
    "test_skips": PASSES.replace("pass", "self.skipTest('no driver')"),
    "test_skips_too": PASSES.replace("pass", "self.skipTest('no driver')"),
    "test_leaks": PASSES.replace("pass", "import os; os.system('sleep 99 &')"),
    "test_overruled": PASSES,
    "test_no_import": "import not_installed",
    "test_no_import_either": "import not_installed",
    "test_fails_as_it_should": FAILS,
    "test_should_fail": PASSES,
    "test_disabled": FAILS,
}
CELLS = {"test_fails": "8,,team-comm,see the wiki", "test_hangs": "2,6,team-io,", "test_passes": ",,team-comm,"}
LIST = "name,ranks,timeout,owner,notes\n" + "".join(f"{name},{CELLS.get(name, ',,,')}\n" for name in MODULES)
MORE = """
set_tests_properties(test_overruled PROPERTIES FAIL_REGULAR_EXPRESSION "1 run")
set_tests_properties(test_fails_as_it_should test_should_fail PROPERTIES WILL_FAIL ON)
set_tests_properties(test_disabled PROPERTIES DISABLED ON)
add_test(NAME plain_fails COMMAND sh -c "echo its last words; exit 1")
add_test(NAME plain_missing COMMAND /no/such/program)
add_test(NAME plain_skips COMMAND sh -c "exit 77")
add_test(NAME test_pass COMMAND sleep 2.2)
set_tests_properties(plain_skips PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(test_hangs plain_fails PROPERTIES LABELS nightly)
"""
# Each word is one night's attempts: p passed, f failed.
NIGHTS = {
    "test_fails": "p p p p",
    "test_hangs": "p fp f ff",
    "test_flaky": "p fp",
    "test_pass": "p p p",
    "test_passes": "f",
    "test_leaks": "p f",
}
FIRST_NIGHT = 1_700_000_000  # 2023-11-14 22:13 UTC


@pytest.fixture(scope="session")
def ran(tmp_path_factory):
    """A run with one of everything, after a few nights' history."""
    project = Project(tmp_path_factory.mktemp("ran"))
    project.hostile = HOSTILE
    project.write(LIST, top=WITH_OUR_MACROS + MORE, **MODULES).configure()
    entries = [
        history.Entry(
            name, f"night {night}", FIRST_NIGHT + 86400 * night + number, status, 0.1 + 60 * (name != "test_pass")
        )
        for name, nights in NIGHTS.items()
        for night, attempts in enumerate(nights.split())
        for number, status in enumerate({"p": "passed", "f": "failed"}[letter] for letter in attempts)
    ]
    history.merge_into(project.build / "GenTests/history.jsonl", entries)
    project.outcomes = project.ctest("-j16", "--repeat", "until-pass:2", env={"GEN_TESTS_GPUS": "0,1,2,3"})
    return project


@pytest.fixture
def carried(tmp_path):
    """Copies what CI would carry of a build tree."""

    def copy(build):
        for folder in filter(Path.is_dir, (build / "GenTests", build / "Testing")):
            shutil.copytree(folder, tmp_path / "copy" / folder.name, copy_function=shutil.copy, symlinks=True)
        return tmp_path / "copy"

    return copy


@pytest.fixture(params=[CMAKE_BINARIES, pytest.param(OLDEST, marks=pytest.mark.slow)], ids=["newest", "oldest"])
def ctest(request, project):
    if not request.param.is_dir():
        pytest.skip("this CMake is not installed; ./dev installs it")

    def start(*flags, do="true", cwd=None, env=None):
        """Returns whether it was green."""
        if not project.build.exists():
            project.configure(cmake=request.param / "cmake")
        command = ["sh", "-c", '"$@"; echo status $?', "-", request.param / "ctest", *flags]
        output = run(*command, cwd=cwd or project.build, env={"DO": do, **(env or {})}, status=None)
        return output.endswith("status 0\n")

    return start


GOOGLETEST = """
    #include <csignal>
    #include <gtest/gtest.h>
    #include <unistd.h>
    TEST(Sums, Early) { EXPECT_EQ(1 + 1, 3); }
    TEST(Sums, Chatty) { for (int i = 0; i < 5000; i++) printf("step %d\\n", i); }
    TEST(Memory, Crashes) { fflush(stdout); raise(SIGSEGV); }
    TEST(Peers, Waits) { fflush(stdout); pause(); }
"""


@pytest.fixture(scope="session")
def googletest(tmp_path_factory):
    if not shutil.which("c++") or not Path("/usr/include/gtest/gtest.h").exists():
        pytest.skip("this needs a C++ compiler and GoogleTest (Debian's libgtest-dev)")
    folder = tmp_path_factory.mktemp("googletest")
    write(folder, {"sums.cc": GOOGLETEST})
    subprocess.run(
        ["c++", folder / "sums.cc", "-o", folder / "sums", "-lgtest", "-lgtest_main", "-pthread"], check=True
    )
    return folder / "sums"
