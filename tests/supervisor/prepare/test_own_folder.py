"""The working_directory column."""

from support import PROJECT, WITH_HOST_MACROS

WRITES_ITS_NAME = """
import pathlib, unittest
import sibling
class T(unittest.TestCase):
    def test_it(self): pathlib.Path(pathlib.Path(__file__).stem + ".ran").touch()
"""
TOP = PROJECT + 'set(SUB "sub folder")\nfind_package(GenTests REQUIRED)\ngen_tests_add(suite/testslist.csv)\n'


def test_a_test_runs_and_writes_there_and_is_still_the_one_beside_its_list(project):
    rows = ["test_a,,,.", "test_b,,,sub folder", "test_c,,,${CMAKE_BINARY_DIR}", "test_d,,,${SUB}/"]
    rows += ["script,script.sh,,..", "program,,touch program.ran,../suite"]
    files = {"script.sh": "touch script.ran", "../script.sh": "exit 1", "sub folder/test_b.py": "raise SystemExit(1)"}
    modules = dict.fromkeys(("test_a", "test_b", "test_c", "test_d"), WRITES_ITS_NAME)
    project.write("\n".join(["name,launcher,command,working_directory", *rows]), files, TOP, sibling="", **modules)
    assert {each.status for each in project.ctest().values()} == {"Passed"}
    assert sorted(str(path.relative_to(project.source.parent)) for path in project.source.parent.rglob("*.ran")) == [
        "my build/test_c.ran",
        "my project/script.ran",
        "my project/suite/program.ran",
        "my project/suite/sub folder/test_b.ran",
        "my project/suite/sub folder/test_d.ran",
        "my project/suite/test_a.ran",
    ]
    assert f"folder:  {project.build}\n" in project.gen_tests("why", "test_c", "--build", project.build)


def test_a_variable_that_is_not_set_is_an_error(project):
    project.write("name,working_directory\ntest_a,${DATA}/sets", test_a="")
    assert "has the variable DATA, which is not set" in " ".join(project.configure(status=1).split())


def test_a_projects_own_macros_cannot_honour_the_columns(project):
    project.write("name,working_directory,parts\ntest_a,..,2", top=WITH_HOST_MACROS, test_a="").gen_tests()
    assert "the parts column, the working_directory column" in " ".join(project.configure(status=1).split())
