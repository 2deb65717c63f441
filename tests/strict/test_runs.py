"""Turning strict mode on, its seeds and its time, on the programs in inputs/lucky/."""

import csv
import json
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import Project

LUCKY = Path(__file__).parent / "inputs/lucky"
ROWS = list(csv.DictReader((LUCKY / "testslist.csv").read_text().splitlines()))
STRICT = {"GEN_TESTS_STRICT": "1"}
PLAIN = "def test_it(): pass\n"
# Rank 0 saves after each epoch, and has always been the quicker.
SAVING = """
import os, tempfile, time, torch, torch.distributed as dist
def test_it():
    dist.init_process_group("gloo")
    for epoch in range(3):
        for _ in range(70):
            dist.all_reduce(torch.ones(1))
        path = os.path.join(tempfile.gettempdir(), "last" if epoch == 2 else f"epoch {epoch}")
        if dist.get_rank() == 0:
            torch.save(1, path)
    time.sleep(0.3 * dist.get_rank())
    assert os.path.exists(path)
    dist.barrier()
"""


def needs(framework):
    if not find_spec(framework):
        pytest.skip(f"{framework} is not installed")


def attempts(project, name):
    paths = sorted(project.build.glob(f"GenTests/tests/{name}/*/result.json"))
    return [json.loads(path.read_text()) for path in paths]


@pytest.mark.parametrize("framework", ["paddle", pytest.param("torch", marks=pytest.mark.thorough)])
def test_the_lucky_programs_fail_and_say_why(tmp_path, framework):
    needs(framework)
    project, rows = Project(tmp_path).write(), [row for row in ROWS if row["framework"] == framework]
    shutil.copytree(LUCKY, project.suite, dirs_exist_ok=True)
    names = "|".join(row["name"] for row in rows)
    outcomes = project.ctest("-j4", "-R", names, "--repeat", "until-fail:2", env=STRICT)
    for row in rows:
        cause = attempts(project, row["name"])[-1]["cause"].lower()
        assert outcomes[row["name"]].status == "Failed"
        assert [words for words in row["x_says"].split(";") if words not in cause] == [], cause


@pytest.mark.thorough
def test_a_missing_barrier_after_a_long_loop_fails_within_two_seeds_and_again_with_that_one(tmp_path):
    needs("torch")
    project = Project(tmp_path).write("name,framework,ranks,gpus\ntest_saving,torch,2,0\n", test_saving=SAVING)
    assert project.ctest("--repeat", "until-fail:2", env=STRICT)["test_saving"].status == "Failed"
    settings = dict(re.findall(r"(GEN_TESTS_\w+)=(\S+)", attempts(project, "test_saving")[-1]["rerun"]))
    assert settings.keys() == {"GEN_TESTS_STRICT", "GEN_TESTS_SEED"}
    assert project.ctest(env=settings)["test_saving"].status == "Failed"


@pytest.fixture
def project(tmp_path):
    rows = "name,timeout,envs\ntest_plain,30,\ntest_always,30,GEN_TESTS_STRICT=1\ntest_never,30,GEN_TESTS_STRICT=0\n"
    return Project(tmp_path).write(rows, test_plain=PLAIN, test_always=PLAIN, test_never=PLAIN)


def test_the_flag_and_a_cell_turn_it_on_and_the_run_says_so(project):
    project.configure()
    assert "3 tests: 3 passed; 1 in strict mode" in project.gen_tests("run", "--build", project.build)
    assert "3 tests: 3 passed; 2 in strict mode" in project.gen_tests("run", "--strict", "--build", project.build)
    assert json.loads(project.gen_tests("report", project.build, "--json"))["strict"] is True
    project.gen_tests("report", project.build, "--junit", "r.xml", "--html", "r.html")
    assert 'name="strict" value="seed ' in (project.source / "r.xml").read_text()
    assert "2 in strict mode" in (project.source / "r.html").read_text()
    timeouts = {name: attempts(project, f"test_{name}")[0]["timeout"] for name in ("plain", "always", "never")}
    assert timeouts == {"plain": 36, "always": 36, "never": 30}
    assert re.search(
        r"test_always.*Test timeout computed to be: 36\n", project.ctest("-V", "-R", "always") and project.log, re.S
    )
    history = (project.build / "GenTests/history.jsonl").read_text()
    assert re.findall(r'"test_plain",.*?"(passed|interrupted)"', history) == ["passed", "interrupted"]


def test_each_repeat_and_each_run_takes_the_next_seed_unless_one_is_given(project):
    def seeds(**env):
        output = project.ctest("-R", "plain", "--repeat", "until-fail:2", env=STRICT | env)["test_plain"].output
        found = sorted(each["strict_seed"] for each in attempts(project, "test_plain"))
        assert f"; strict, seed {found[-1]}" in output
        return found

    first, *later = seeds() + seeds()
    assert later == [first + 1, first + 2, first + 3]
    assert seeds(GEN_TESTS_SEED=0) == [0, 0]


@pytest.mark.parametrize("env", [{"GEN_TESTS_STRICT": "yes"}, STRICT | {"GEN_TESTS_SEED": "-1"}], ids=str)
def test_a_bad_value_is_refused(project, env):
    name, value = list(env.items())[-1]
    project.configure()
    assert f'{name} is "{value}"; set it to' in project.gen_tests("run", "--build", project.build, env=env, status=2)
    cell = ";".join(map("=".join, env.items()))
    status, output = project.write(f"name,envs\ntest_plain,{cell}\n").configure() and project.ctest()["test_plain"]
    assert status == "Failed" and f'{name} is "{value}"' in output
