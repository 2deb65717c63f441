import pytest

from support import PASSES, WITH_OUR_MACROS

HOSTILE = "</script><img src=x onerror=alert(1)> ]]> & @STYLE@"
MODULES = {
    "test_passes": PASSES + "    def test_too(self): pass\n    def test_not(self): self.skipTest('later')",
    "test_fails": f"""
        import os, time, unittest
        class T(unittest.TestCase):
            def test_it(self):
                rank = os.environ["PADDLE_TRAINER_ID"]
                print("log of rank", rank, "\\x1b[31m\\0{HOSTILE}")
                time.sleep(0.2 if rank == "1" else 99)
                self.fail("\\x1b{HOSTILE}")
    """,
    "test_hangs": PASSES.replace("pass", "import time; time.sleep(99)"),
    "test_flaky": "import os\ndef test_it():\n"
    "    os.makedirs(mark := os.environ['TEST_MARK'] + '/seen', exist_ok=True)\n"
    "    open(f'{mark}/{os.getpid()}', 'w')\n    assert len(os.listdir(mark)) > 1, 'first try'",
    "test_skips": PASSES.replace("pass", "self.skipTest('no driver')"),
    "test_skips_too": PASSES.replace("pass", "self.skipTest('no driver')"),
    "test_leaks": PASSES.replace("pass", "import os; os.system('sleep 99 &')"),
    "test_overruled": PASSES,
    "test_no_import": "import not_installed",
}
LIST = "name,ranks,timeout\n" + "".join(
    f"{name},{'2' * (name in ('test_fails', 'test_hangs'))},{'3' * (name == 'test_hangs')}\n" for name in MODULES
)
MORE = """
set_tests_properties(test_overruled PROPERTIES FAIL_REGULAR_EXPRESSION "1 run")
add_test(NAME foreign_fails COMMAND sh -c "echo its last words; exit 1")
add_test(NAME foreign_missing COMMAND /no/such/program)
add_test(NAME foreign_skips COMMAND sh -c "exit 77")
set_tests_properties(foreign_skips PROPERTIES SKIP_RETURN_CODE 77)
"""


@pytest.fixture(scope="module")
def ran(module_project):
    """A run with one of everything."""
    module_project.hostile = HOSTILE
    module_project.write(LIST, top=WITH_OUR_MACROS + MORE, **MODULES)
    module_project.ctest("-j4", "--repeat", "until-pass:2", env={"GEN_TESTS_GPUS": "0,1,2,3"})
    return module_project
