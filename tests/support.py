"""A user's project in a temporary folder, driven through real cmake and ctest."""

import contextlib
import json
import os
import re
import subprocess
import sys
import sysconfig
import textwrap
import time
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import psutil
import pytest

ROOT = Path(__file__).parents[1]
TOOLS = Path(sys.executable).parent
# Those in TOOLS are Python scripts that start these, which takes a tenth of a second each time.
CMAKE_BINARIES = Path(sysconfig.get_path("platlib"), "cmake/data/bin")
HEADER = "name,os,arch,timeout,run_type,launcher,num_port,run_serial,envs,conditions\n"
PASSES = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
PROJECT = "cmake_minimum_required(VERSION 3.25)\nproject(stranger NONE)\n"
WITH_OUR_MACROS = PROJECT + "find_package(GenTests REQUIRED)\ngen_tests_add(suite/testslist.csv)\n"
# A host's own macros, which put their arguments where `ctest --show-only` shows them.
WITH_HOST_MACROS = PROJECT + textwrap.dedent("""
    enable_testing()
    foreach(system LINUX WIN32 APPLE)
      unset(${system})
    endforeach()
    function(py_test_modules name)
      cmake_parse_arguments(arg "SERIAL" "" "MODULES;DEPS;ENVS" ${ARGN})
      add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo py_test_modules ${arg_MODULES} - ${arg_ENVS})
    endfunction()
    function(bash_test_modules name)
      cmake_parse_arguments(arg "SERIAL" "START_BASH;TIMEOUT" "DEPS;ENVS;LABELS" ${ARGN})
      add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo bash_test_modules
                                    ${arg_START_BASH} -${arg_TIMEOUT} ${arg_ENVS})
      if(arg_LABELS)
        set_tests_properties(${name} PROPERTIES LABELS ${arg_LABELS})
      endif()
    endfunction()
    add_subdirectory(suite)
""")


def shared(path):
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"the test data ../shared/{path} is not here")
    return found


def environment(env=None):
    """The same on a machine with GPUs, or inside a Slurm job. None removes a variable."""
    clean = {
        name: value for name, value in os.environ.items() if not name.startswith(("GEN_TESTS_", "SLURM_", "PYTEST_"))
    }
    clean = {name: value for name, value in clean.items() if not name.endswith(("_VISIBLE_DEVICES", "_DEVICE_ORDER"))}
    path = os.pathsep.join(map(str, [CMAKE_BINARIES, TOOLS, os.environ["PATH"]]))
    clean |= {"PATH": path, "GEN_TESTS_GPUS": "", **(env or {})}
    return {name: str(value) for name, value in clean.items() if value is not None}


def run(*command, cwd=None, env=None, status=0):
    """The output and the errors as one text. The command must end with `status`, and without a traceback of ours."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=300,
    )
    output = done.stdout.decode(errors="replace")
    assert status is None or done.returncode == status, output
    assert status is None or "Traceback" not in output or "launch" in command, output
    return output


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())


def installed(name, group, entry_point):
    """The files by which a folder on PYTHONPATH has a distribution with one entry point."""
    return {
        f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}-1.dist-info/entry_points.txt": f"[{group}]\n{entry_point}\n",
    }


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition, seconds=30):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, f"not within {seconds} s"
        time.sleep(0.02)


class Outcome(NamedTuple):
    status: str  # Passed, Failed, Timeout, Skipped, Not Run or Disabled, as CTest has it
    output: str


class Project:
    """Both paths have a space in them."""

    def __init__(self, folder):
        self.source, self.build = folder / "my project", folder / "my build"
        self.suite = self.source / "suite"
        self.suite.mkdir(parents=True)
        self.mark = {"TEST_MARK": str(folder)}
        self.prefix = []  # words before ctest

    def write(self, testlist=None, files=None, top=WITH_OUR_MACROS, **modules):
        write(self.source, {"CMakeLists.txt": top})
        write(self.suite, {f"{name}.py": text for name, text in modules.items()} | (files or {}))
        if testlist is not None:
            write(self.suite, {"testslist.csv": testlist})
        return self

    def gen_tests(self, *arguments, **options):
        return run(sys.executable, "-m", "gen_tests", *arguments, cwd=self.source, **options)

    def configure(self, *arguments, cmake="cmake", **options):
        return run(cmake, "-S", self.source, "-B", self.build, *arguments, **options)

    def registered(self, env=None):
        listing = json.loads(run("ctest", "--test-dir", self.build, "--show-only=json-v1", env=env))
        return {
            test["name"]: {"command": test.get("command")}
            | {each["name"]: each["value"] for each in test["properties"]}
            for test in listing["tests"]
        }

    def ctest(self, *arguments, env=None, ctest="ctest"):
        if not self.build.exists():
            self.configure()
        junit = self.build / "junit.xml"
        junit.unlink(missing_ok=True)
        sizes = [word for kind in ("passed", "failed") for word in (f"--test-output-size-{kind}", 10**8)]
        command = [*self.prefix, ctest, "--test-dir", self.build, "--output-junit", junit, *sizes, *arguments]
        self.log = run(*command, env=self.mark | (env or {}), status=None)
        cases = ElementTree.parse(junit).iter("testcase") if junit.exists() else ()
        return {case.get("name"): Outcome(self._status_of(case), case.findtext("system-out")) for case in cases}

    def _status_of(self, case):
        """JUnit has one status for a skip and a test that could not start, and one for a failure and a timeout."""
        if case.get("status") == "notrun":
            return "Skipped" if case.find("skipped").get("message").startswith("SKIP_") else "Not Run"
        attempts = re.findall(rf"Test +#\d+: {re.escape(case.get('name'))} \.*(.*)", self.log)
        if case.get("status") == "fail" and "***Timeout" in attempts[-1]:
            return "Timeout"
        return {"run": "Passed", "fail": "Failed", "disabled": "Disabled"}[case.get("status")]

    @contextlib.contextmanager
    def started(self, *command, env=None):
        env = environment(self.mark | (env or {}))
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(
            [*self.prefix, *map(str, command)], env=env, start_new_session=True, **streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def processes(self):
        """Every process that this project's tests have started, but for those that end with the run of ctest."""
        found = []
        for process in self.processes_with_warm_parents():
            with contextlib.suppress(psutil.Error):
                if process.name() not in ("gen_tests:keep", "gen_tests:pool", "gen_tests:warm", "gen_tests:reap"):
                    found.append(process)
        return found

    def processes_with_warm_parents(self):
        """Wherever they have hidden."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark["TEST_MARK"]:
                    found.append(process)
        return found
