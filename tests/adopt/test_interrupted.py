"""A signal at any step of writing leaves nothing behind, or nothing that a rerun does not finish."""

import signal
import sys

import pytest

from gen_tests.adopt import journal
from gen_tests.base.errors import InputError
from support import run, snapshot, write

ROWS = {"testslist.csv": "name\ntest_a\n", "test_a.py": ""}
# The command, sending itself a signal in its Nth call of a function of os.
SIGNALLED = """
import itertools, os, sys
from gen_tests.cli.main import main
function, nth, number = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
real, calls = getattr(os, function), itertools.count(1)
def signalling(*arguments):
    if next(calls) == nth:
        os.kill(os.getpid(), number)
    return real(*arguments)
setattr(os, function, signalling)
if sys.argv[4] == "write":
    from pathlib import Path
    from gen_tests.adopt import journal
    journal.write_all(Path(), {Path(name).resolve(): b"new" for name in ("a", "b", "c")})
else:
    sys.exit(main(sys.argv[4:]))
"""


def signalled(folder, function, nth, number, *arguments):
    status = -number if number == signal.SIGKILL else 128 + number
    run(sys.executable, "-c", SIGNALLED, function, nth, int(number), *arguments, cwd=folder, status=status)


def contents(folder):
    return {str(path.relative_to(folder)): data for path, data in snapshot(folder).items()}


@pytest.mark.parametrize("command", [["-d", "."], ["adopt", "."]], ids=["generate", "adopt"])
def test_sigterm_leaves_all_or_nothing(tmp_path, command):
    write(tmp_path, {f"{folder}/{name}": text for folder in "ab" for name, text in ROWS.items()})
    before = contents(tmp_path)
    signalled(tmp_path, "fsync", 2, signal.SIGTERM, *command)
    assert contents(tmp_path) == before
    signalled(tmp_path, "replace", 2, signal.SIGTERM, *command)
    assert contents(tmp_path).keys() == {*before, "a/CMakeLists.txt", "b/CMakeLists.txt"}


@pytest.mark.parametrize(
    ("function", "nth", "text"),
    [("fsync", 1, b"old"), ("fsync", 3, b"old"), ("replace", 1, b"new"), ("replace", 3, b"new")],
)
def test_a_kill_at_any_step(tmp_path, function, nth, text):
    write(tmp_path, dict.fromkeys("abc", "old"))
    signalled(tmp_path, function, nth, signal.SIGKILL, "write")
    journal.finish(journal.find(tmp_path))
    assert contents(tmp_path) == dict.fromkeys("abc", text)


def test_an_edit_after_the_kill_is_not_overwritten(tmp_path):
    signalled(tmp_path, "replace", 2, signal.SIGKILL, "write")
    write(tmp_path, {"c": "mine"})
    with pytest.raises(InputError, match="was edited after an adopt that was cut short"):
        journal.finish(journal.find(tmp_path))
    assert (tmp_path / "c").read_text() == "mine"


def test_a_rerun_finishes_an_adoption_with_the_new_columns(tmp_path):
    cmake = """
        gen_tests_command(halo RANKS 2 FRAMEWORK mpi COMMAND halo_test "two words" SERIAL)
        set_tests_properties(halo PROPERTIES GEN_TESTS_OWNER "team-comm; night")
        py_test_modules(test_a MODULES test_a)
        set_tests_properties(test_a PROPERTIES TIMEOUT 7)
        add_test(NAME plain COMMAND true)
    """
    testlist = "name,x_ticket,notes\ntest_a,T-1,keep me\n"
    write(tmp_path, {"CMakeLists.txt": cmake, "testslist.csv": testlist, "test_a.py": ""})
    signalled(tmp_path, "replace", 3, signal.SIGKILL, "adopt", ".")
    assert "cut short" in run(sys.executable, "-m", "gen_tests", "adopt", ".", "--check", cwd=tmp_path, status=1)
    run(sys.executable, "-m", "gen_tests", "adopt", ".", cwd=tmp_path)
    after = contents(tmp_path)
    assert after.keys() == {"CMakeLists.txt", "testslist.csv", "testslist.cmake", "test_a.py"}
    assert after["testslist.cmake"] == b"add_test(NAME plain COMMAND true)\n"
    assert after["testslist.csv"].decode().splitlines() == [
        "name,x_ticket,notes,ranks,framework,command,owner,timeout",
        "test_a,T-1,keep me,,,,,7",
        "halo,,,2,mpi,halo_test 'two words' SERIAL,team-comm; night,",
    ]
    run(sys.executable, "-m", "gen_tests", "--check", cwd=tmp_path)
