"""Failures that are usual after a move name their cure, and others do not."""

import json
import socket

import pytest

from support import PROJECT

TOP = PROJECT + "find_package(GenTests REQUIRED)\nconfigure_file(suite/config.in made.txt)\n"
TOP += "gen_tests_add(suite/testslist.csv)\n"


def case(*lines):
    return "\n        ".join(["import unittest\nclass T(unittest.TestCase):\n    def test_it(self):", *lines])


def causes(project):
    project.ctest()
    report = json.loads(project.gen_tests("report", project.build, "--json", status=None))
    return {test["name"]: test["attempts"][0] for test in report["tests"]}


def test_files_that_a_mirror_lacks(project):
    modules = {
        "test_writes": case("open('out.bin', 'w').close()"),
        "test_reads": case("open('out.bin')"),
        "test_configured": case("import pathlib", "pathlib.Path(__file__).with_name('made.txt').read_text()"),
        "test_unknown": case("open('nowhere.txt')"),
        "test_absolute": case("open('/nowhere/made.txt')"),
        "test_other": case("print('made.txt not found')", "self.fail('wrong')"),
    }
    top = TOP + "set_tests_properties(test_reads PROPERTIES DEPENDS test_writes)\n"
    testlist = "name,command\n" + "".join(f"{name},\n" for name in modules) + "program,cat made.txt\n"
    found = causes(project.write(testlist, {"config.in": ""}, top, **modules))
    assert "test_writes wrote out.bin" in found["test_reads"]["cause"]
    for name in ("test_configured", "program"):
        assert found[name]["cause"].endswith("set the row's working_directory to ${CMAKE_BINARY_DIR}")
    assert "working_directory" in found["test_unknown"]["report"]
    assert ["working_directory" in found[name]["report"] for name in ("test_absolute", "test_other")] == [False] * 2


def test_pytorch_without_ranks_and_on_a_port_that_is_taken(project):
    pytest.importorskip("torch")
    joins = ("import os, torch.distributed as dist", "dist.init_process_group('gloo')")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        modules = {
            "test_joins": case(*joins),
            "test_reads": "import os\nRANK = os.environ['LOCAL_RANK']",
            "test_port": case(joins[0], f"os.environ['MASTER_PORT'] = '{port}'", joins[1]),
        }
        found = causes(project.write("name,ranks,framework\ntest_joins,,\ntest_reads,,\ntest_port,2,torch", **modules))
    for name in ("test_joins", "test_reads"):
        assert found[name]["cause"].endswith("set its ranks cell to 2 or more, and framework to torch")
    assert f"port {port} is taken" in found["test_port"]["cause"] and "run_serial" in found["test_port"]["cause"]
