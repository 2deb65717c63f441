"""A warm start cannot be told from a cold one. Each row runs both ways, with a parent already there."""

import gzip
import json
import os
import re

import pytest

ONCE = "open(os.environ['TEST_MARK'] + f'/once-{os.environ[\"WAY\"]}-{os.environ[\"GEN_TESTS_RANK\"]}', 'x').close()"
FINALIZERS = """
    import atexit, gzip, tempfile, threading, helper
    global kept
    where = f"{MARK}/{os.environ['WAY']}{os.environ['GEN_TESTS_RANK']}"
    kept = tempfile.NamedTemporaryFile(prefix="kept-", dir=MARK)
    helper.file = gzip.open(where + "-helper.gz", "wt"); helper.file.write("whole")
    paddle.held.append(gzip.open(where + "-held.gz", "wt")); paddle.held[0].write("whole")
    atexit.register(print, "atexit ran")
    threading.Timer(0.2, print, ["thread ran"]).start()
"""
# name: how it starts; what comes before the import; the case
ROWS = {
    "a_first": ("warm", "", "paddle.spoiled = 1; os.environ['SPOILED'] = '1'; os.umask(0)"),
    "clean": ("warm", "", "assert not hasattr(paddle, 'spoiled') and 'SPOILED' not in os.environ and os.umask(0)"),
    "edits_the_path": ("warm", "sys.path.append(os.path.dirname(__file__) + '/more')\nimport far", "assert far.FAR"),
    "streams": (
        "warm",
        "",
        "sys.stdout.reconfigure(encoding='utf-8'); assert not sys.stderr.seekable() and not sys.stdin.read()",
    ),
    "set_by_the_import": ("warm", "", "assert os.environ['SET_BY_THE_IMPORT']"),
    "seeds": ("warm", "import numpy", "numpy.random.seed(1); print(numpy.random.rand())"),
    "signals_its_parent": ("warm", "", "os.kill(os.getppid(), signal.SIGUSR1); time.sleep(0.6); print('went on')"),
    "finalizers": ("warm", "", FINALIZERS),
    "not_yet_there": ("cold", "ABSENT = 'paddle' not in sys.modules", "assert ABSENT"),
    "prints_first": ("cold", "print('said once')", "pass"),
    "sets_a_flag": ("cold", "os.environ['FLAGS_x'] = '1'", "assert paddle.FLAG == '1'"),
    "writes_first": ("cold", ONCE, "pass"),
    "helper_starts_a_child": ("cold", "import starts_a_child", "pass"),
    "sets_an_alarm": ("cold", "signal.alarm(500)", "assert signal.alarm(0)"),
    "own_build": ("cold", "sys.path.insert(0, os.path.abspath('own'))", "assert paddle.VERSION == 'own'"),
    "own_helper": ("cold", "sys.path.append(os.path.abspath('extra'))", "assert paddle.optional_helper.HERE"),
    "other_package": ("cold", "import psutil", "pass"),
    "stub": ("cold", "sys.modules['optional_helper'] = os", "assert paddle.optional_helper is os"),
}
FILES = {"helper.py": "", "own/paddle/__init__.py": "VERSION = 'own'", "extra/optional_helper.py": "HERE = 1"}
FILES |= {"more/far.py": "FAR = 1", "starts_a_child.py": "import os\nos.system('echo a child')"}


@pytest.fixture(scope="module")
def ways(module_suite):
    modules = {f"test_{name}": module_suite.module(body, before) for name, (_, before, body) in ROWS.items()}
    modules["test_own_state"] = module_suite.module(
        "import numpy, random; print('drew', random.random(), numpy.random.rand(), hash('a'))"
    )
    rows = "".join(f"{name},{4 if name == 'test_own_state' else 2}\n" for name in modules)
    module_suite.project.write(f"name,ranks\n{rows}", FILES, **modules)
    module_suite.env["AT_IMPORT"] = "import numpy.random"  # as NumPy 1 does at its own import
    return {"warm": module_suite.ctest(WAY="warm"), "cold": module_suite.ctest(WAY="cold", GEN_TESTS_FORK=0)}


@pytest.mark.parametrize("name", ROWS)
def test_the_outcome_and_the_output_are_the_same(ways, name):
    warm, cold = ways["warm"][f"test_{name}"], ways["cold"][f"test_{name}"]
    assert (warm.status, cold.status) == ("Passed", "Passed"), warm.output
    assert warm.output.count(f"{ROWS[name][0]} rank") == 2 and cold.output.count("cold rank") == 2
    assert f"; {ROWS[name][0]} start" in warm.output and "; cold start (GEN_TESTS_FORK is 0)" in cold.output
    differences = r"[\d.]+s\n|(warm|cold) (rank|start.*)"
    assert re.sub(differences, "", warm.output) == re.sub(differences, "", cold.output)


def test_finalizers_run(ways, module_suite):
    files = list(module_suite.folder.glob("warm*.gz"))
    assert [gzip.decompress(file.read_bytes()) for file in files] == [b"whole"] * 4
    assert not any(name.startswith("kept-") for name in os.listdir(module_suite.folder))


def test_ranks_share_neither_a_hash_seed_nor_random_numbers(ways):
    own, numpys, hashes = zip(
        *re.findall(r"drew (\S+) (\S+) (\S+)", ways["warm"]["test_own_state"].output), strict=True
    )
    assert "; warm start" in ways["warm"]["test_own_state"].output
    assert len(set(own)) == len(set(numpys)) == 4 and hashes[0] != hashes[1]


def test_the_result_says_how_it_started(ways, module_suite):
    (path,) = module_suite.project.build.glob("GenTests/tests/test_clean/*/result.json")
    result = json.loads(path.read_text())
    assert (result["start"], result["why_cold"]) == ("cold", "GEN_TESTS_FORK is 0")
    assert (
        "cold start (test_sets_a_flag.py:2 runs before the import of paddle)" in ways["warm"]["test_sets_a_flag"].output
    )
