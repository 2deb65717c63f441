"""Who shares a parent, and what becomes of the parents."""

import os
import re
import signal
import socket
import types
from pathlib import Path

import psutil
import pytest

from gen_tests.forkserver import channel, circumstances, pool, pool_address
from support import installed, wait_until, write

WAITS = """
    subprocess.Popen(["sleep", "987"], start_new_session=True)
    open(f"{MARK}/ready{os.environ['GEN_TESTS_RANK']}", "w").write(os.environ["_GEN_TESTS_POOL"])
    while not os.path.exists(MARK + "/go"): time.sleep(0.05)
"""


def starts(outcomes):
    assert {each.status for each in outcomes.values()} == {"Passed"}, outcomes
    found = ["warm" if "warm rank" in each.output else "cold" for each in outcomes.values()]
    assert all(f"; {start} start" in each.output for start, each in zip(found, outcomes.values(), strict=True))
    return found


def wait_for_ranks(suite):
    files = [suite.folder / f"ready{rank}" for rank in (0, 1)]
    wait_until(lambda: all(file.exists() and file.read_text() for file in files))
    return files[0].read_text()


def test_ports_devices_and_matrix_values_split_no_parent(suite):
    suite.project.write("name,ranks,num_port,matrix\ntest_a,2,3,n=1|2|3|4|5|6", test_a=suite.module())
    (suite.folder / "site/paddle/version").mkdir()
    (suite.folder / "site/paddle/version/__init__.py").write_text("cuda_version = 'False'")
    assert starts(suite.ctest("-j4", GEN_TESTS_GPUS="0,1,2,3")) == ["warm"] * 6
    assert suite.imports == 2


def test_nor_does_naming_the_default_framework(suite):
    suite.project.write("name,framework\ntest_a,\ntest_b,paddle", test_a=suite.module(), test_b=suite.module())
    assert starts(suite.ctest()) == ["warm"] * 2 and suite.imports == 1


def test_any_other_variable_does(suite):
    modules = {f"test_{n}": suite.module(f"assert paddle.FLAG == '{n % 2}'") for n in range(4)}
    suite.project.write("name,envs\n" + "".join(f"test_{n},FLAGS_x={n % 2}\n" for n in range(4)), **modules)
    assert starts(suite.ctest()) == ["warm"] * 4 and suite.imports == 2


def test_a_launch_shares_the_parents_of_the_run(suite):
    caller = "from gen_tests.testing import launch\ndef test_it(): launch('script.py'); launch('script.py', 3)"
    suite.project.write("name,matrix\ntest_a,n=1|2", test_a=caller, script="import paddle")
    assert {each.status for each in suite.ctest().values()} == {"Passed"} and suite.imports == 2


def test_a_framework_that_changes_is_imported_anew(suite):
    changes = suite.module("open(paddle.__file__, 'a').write('VERSION = 2')")
    suite.project.write("name\ntest_a\ntest_b", test_a=changes, test_b=suite.module("assert paddle.VERSION == 2"))
    assert starts(suite.ctest()) == ["warm", "cold"]


@pytest.mark.parametrize(
    ("at_import", "why"),
    [
        ("import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()", "a second thread"),
        ("import tempfile; held.append(tempfile.NamedTemporaryFile())", "leaves a temporary file"),
        ("'forkserver.parent' in sys.orig_argv[2] and os.abort()", "a fault in gen_tests itself"),
        ("'forkserver.parent' in sys.orig_argv[2] and 1 / 0", "raised ZeroDivisionError in the warm parent"),
        ("'forkserver.parent' in sys.orig_argv[2] and delattr(os, 'listdir')", "a fault in gen_tests itself"),
    ],
)
def test_a_parent_in_doubt_is_not_used_nor_tried_twice(suite, at_import, why):
    suite.project.write("name,matrix\ntest_a,n=1|2|3", test_a=suite.module())
    outcomes = suite.ctest(AT_IMPORT=at_import)
    assert starts(outcomes) == ["cold"] * 3 and suite.imports == 4
    assert all(why in each.output for each in outcomes.values())


def test_the_number_of_parents_is_bounded(suite):
    body = """
        import psutil
        for above in psutil.Process().parents():
            if above.name() == "gen_tests:pool": print("parents", len(above.children()))
    """
    rows = range(pool.MOST_PARENTS + 3)
    modules = {f"test_{n}": suite.module(body) for n in rows}
    suite.project.write("name,envs\n" + "".join(f"test_{n},FLAGS_x={n}\n" for n in rows), **modules)
    outcomes = suite.ctest()
    counts = [int(count) for each in outcomes.values() for count in re.findall(r"parents (\d+)", each.output)]
    assert starts(outcomes) and counts[0] == 1 and max(counts) <= pool.MOST_PARENTS + 1  # one may be on its way out


def test_an_idle_parent_ends(suite, monkeypatch):
    now = [0]
    monkeypatch.setattr(pool, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(pool.processes, "reap", lambda *_: None)  # the children of this process are pytest's
    parents = pool._Pool("secret", os.urandom(3).hex())
    ours, theirs = socket.socketpair()
    with ours, theirs:
        channel.send(ours, want("secret", {"PYTHONPATH": str(suite.folder / "site"), **suite.project.mark}))
        parents.answer(theirs)
        # Not by its name: a child that it has just forked still has the same one.
        (parent,) = [psutil.Process(each.pid) for each in parents._parents.values()]
        wait_until(lambda: parent in suite.named("warm"))
        folder = parent.environ()["TMPDIR"]
    now[0] = pool.SECONDS_IDLE - 1
    parents.tidy()
    assert parents._parents
    now[0] = pool.SECONDS_IDLE + 1
    parents.tidy()
    assert parent.wait(30) == 0
    os.rmdir(folder)


def want(secret, env):
    return channel.Want(secret, circumstances.of_this_process(), channel.ParentKey("", False, False, None, env, 0))


def is_answered(address_of, secret, env):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(pool_address.of(address_of))
        try:
            channel.send(connection, want(secret, env))
            channel.receive(connection, channel.Agreed)
        except ConnectionError:
            return False
    return True


@pytest.mark.parametrize(("victim", "why"), [("pool", "did not answer"), ("warm", "its warm parent was stopped")])
def test_one_that_is_stopped_holds_up_no_test_and_does_not_stay(suite, victim, why):
    stops = f"""
        import psutil
        next(each for each in psutil.Process().parents() if each.name() == "gen_tests:{victim}").suspend()
    """
    suite.project.write("name,timeout\ntest_a,30\ntest_b,30", test_a=suite.module(stops), test_b=suite.module())
    outcomes = suite.ctest()
    assert starts(outcomes) == ["warm", "cold"] and why in outcomes["test_b"].output
    wait_until(lambda: not suite.project.processes_with_warm_parents(), 10)


def test_only_this_run_and_this_user_are_served(suite, monkeypatch):
    suite.project.write("name,ranks\ntest_a,2", test_a=suite.module(WAITS)).configure()
    with suite.started():
        secret = wait_for_ranks(suite)
        env = {"PYTHONPATH": str(suite.folder / "site"), **suite.project.mark}
        assert is_answered(secret, secret, env)
        assert not is_answered(secret, secret[:12] + "0" * 20, env)
        if os.geteuid() != 0:
            pytest.skip("only root can ask as another user")
        ours = circumstances.of_this_process()
        monkeypatch.setattr(circumstances, "of_this_process", lambda: ours)
        os.seteuid(65534)
        try:
            assert not is_answered(secret, secret, env)
        finally:
            os.seteuid(0)


@pytest.mark.parametrize("victim", ["warm", "pool"])
def test_the_death_of_a_parent_fails_no_test(suite, victim):
    suite.project.write("name,ranks,matrix\ntest_a,2,n=1|2", test_a=suite.module(WAITS)).configure()
    with suite.started("-V") as ctest:
        wait_for_ranks(suite)
        for process in suite.named(victim):
            process.kill()
        (suite.folder / "go").touch()
        output = ctest.communicate()[0]
    assert ctest.returncode == 0 and output.count("sleep 987") == 4, output
    wait_until(lambda: not suite.project.processes_with_warm_parents(), 5)


@pytest.mark.parametrize("victim", ["ctest", "the test and all below it"])
def test_nothing_survives_a_kill(suite, victim):
    body = WAITS + "\n    signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    suite.project.write("name,ranks\ntest_a,2", test_a=suite.module(body)).configure()
    with suite.started() as ctest:
        wait_for_ranks(suite)
        assert len(suite.named("reap")) == 2
        everyone = suite.project.processes_with_warm_parents()
        folders = {each.environ().get("TMPDIR", "") for each in everyone}
        victims = [psutil.Process(ctest.pid)]
        if victim != "ctest":
            victims = victims[0].children(recursive=True)
        for number in (signal.SIGSTOP, signal.SIGKILL):  # as CTest does
            for process in victims:
                process.send_signal(number)
        wait_until(lambda: not suite.project.processes_with_warm_parents(), 5)
    ours = [folder for folder in folders if "/gt-" in folder]
    assert ours and not any(Path(ours[0]).parent.glob(Path(ours[0]).name[:10] + "*"))


@pytest.mark.parametrize(
    ("plugin", "options", "start"),
    [
        ("import pytest\n@pytest.fixture\ndef size(): return 2", "", "warm"),
        ("import os\ndef pytest_configure(): os.environ['FLAGS_x'] = '1'", "", "cold"),
        ("import os\ndef pytest_configure(): os.environ['FLAGS_x'] = '1'", "-p no:extra", "warm"),
        ("from extra_parts.fixtures import size", "", "warm"),
        ("import extra_parts.seat", "", "cold"),
        ("from extra_parts.hooks import *", "", "cold"),
        ("from extra_parts.fixtures import flag as pytest_configure", "", "cold"),
    ],
)
def test_under_a_pytest_set_up_with_an_installed_plugin(suite, plugin, options, start):
    parts = {
        "extra_parts/__init__.py": "",
        "extra_parts/fixtures.py": "import os\ndef size(): return 2\ndef flag(): os.environ['FLAGS_x'] = '1'",
        "extra_parts/seat.py": "import os\nRANK = os.environ.get('RANK')",
        "extra_parts/hooks.py": "import os\ndef pytest_configure(): os.environ['FLAGS_x'] = '1'",
    }
    write(suite.folder / "site", parts | {"extra.py": plugin} | installed("extra", "pytest11", "extra = extra"))
    module = suite.module("assert paddle.FLAG == os.environ.get('FLAGS_x')")
    suite.project.write("name\ntest_a", {"pytest.ini": f"[pytest]\naddopts = {options}"}, test_a=module)
    assert starts(suite.ctest()) == [start]
    assert suite.imports == 1  # by a parent or by the rank, and not by both


def test_what_openmp_has_registered_does_not_stay(suite):
    registers = (
        "open(f'/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}', 'w').close(); print('pid', os.getpid())"
    )
    suite.project.write("name\ntest_a", test_a=suite.module(registers))
    outcomes = suite.ctest(AT_IMPORT=registers)
    pids = re.findall(r"pid (\d+)", outcomes["test_a"].output)
    assert starts(outcomes) == ["warm"] and len(set(pids)) == 2 and "leaked" not in outcomes["test_a"].output
    wait_until(lambda: not any(os.path.exists(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}") for pid in pids), 5)


def test_all_that_wait_for_a_parent_hear_that_its_framework_has_changed(suite):
    suite.project.write("name,matrix\ntest_a,n=1|2|3", test_a=suite.module()).configure()
    outcomes = suite.ctest("-j3", AT_IMPORT="import time; time.sleep(1); os.utime(__file__)")
    assert len(outcomes) == 3
    for status, output in outcomes.values():
        assert status == "Passed" and "has changed since the warm parent imported it" in output, output


def test_tests_share_a_parent_though_each_imports_from_its_own_mirror(suite):
    body = "import helper; assert helper.__file__ == os.path.abspath('lib/helper.py'); time.sleep(0.5)"
    body += (
        "; print('path', [os.path.relpath(each) for each in sys.path if each.startswith(os.getcwd())], len(sys.path))"
    )
    rows = "name,matrix,envs\ntest_a,n=1|2|3,PYTHONPATH=lib:more"
    suite.project.write(rows, {"lib/helper.py": "", "more/other.py": ""}, test_a=suite.module(body)).configure()
    warm = suite.ctest("-j3")
    assert starts(warm) == ["warm"] * 3 and suite.imports == 1
    outcomes = [*warm.values(), *suite.ctest("-j3", GEN_TESTS_FORK="0").values()]
    assert len({re.search(r"path \[.*", each.output)[0] for each in outcomes}) == 1
