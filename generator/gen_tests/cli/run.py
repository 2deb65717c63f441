"""`gen-tests run`."""

from __future__ import annotations

import argparse
import functools
import json
import os
import re
import sys
from pathlib import Path

from gen_tests.base.errors import EXIT_FAILED, EXIT_OK, InputError, display_path, exit_on_termination
from gen_tests.base.wording import some
from gen_tests.buildtree.cache import first_configuration, read_cache
from gen_tests.cli.paths import lists_under
from gen_tests.debugger import console
from gen_tests.drive import configure, ctest, names, project
from gen_tests.drive.names import Registered
from gen_tests.outcome import Outcome
from gen_tests.protocol import strictness, variables
from gen_tests.rank.cases.selection import BadSelection, Selection
from gen_tests.schedule.invocation import Invocation

say = functools.partial(print, flush=True)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a test, a row, a test file or a folder (default: every test)")
    add("--build", type=Path, metavar="DIR", help="the build tree (default: the nearest one named build)")
    add("-k", dest="expression", metavar="EXPRESSION", help="run only the cases that it selects, as pytest's -k does")
    add("--case", dest="cases", action="append", default=[], metavar="CASE", help="run exactly this case")
    add("--strict", action="store_true", help="use the worst timing, so that tests which pass by luck fail")
    add("--pdb", action="store_true", help="open the debugger where the first failure happened")
    add("-j", dest="jobs", type=int, metavar="N", help="how many processes to run at once (default: one for each core)")
    add("-D", dest="definitions", action="append", default=[], metavar="VAR=VALUE", help="set a CMake variable")
    parser.set_defaults(passed_on=[])


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    exit_on_termination()
    found = project.locate(Path.cwd(), arguments.build)
    lists = lists_under([found.source]) if found.has_only_lists else []
    configure.bring_up_to_date(found, lists, arguments.definitions, say)
    passed_on = Invocation(words=arguments.passed_on)
    named = passed_on.values("-C") + passed_on.values("--build-config")
    configuration = ["-C", named[-1]] if named else first_configuration(read_cache(found.build))
    everything = names.enabled_tests(found.build, configuration)
    tests = _chosen(arguments, everything, found.build)
    if arguments.pdb and len(tests) > 1:
        raise InputError(f"--pdb is for one test, and these are {len(tests)}; name one of {_some(tests)}")
    if any(test.needs_building(found.build) for test in tests):
        configure.build_programs(found, names.targets_of(tests, found.build), configuration)

    words = [*ctest.command(found.build, tests, everything, arguments.jobs), *configuration, *arguments.passed_on]
    env = {**os.environ, **_variables(arguments, tests)}
    if passed_on.only_lists:
        return EXIT_FAILED if ctest.run(words, env) else EXIT_OK
    status = _run_one(words, env, arguments.pdb) if len(tests) == 1 else ctest.run(words, env)
    return _summarise(found.build, status, is_a_choice=bool(arguments.names or arguments.passed_on))


def _check(arguments: argparse.Namespace) -> None:
    if arguments.jobs is not None and arguments.jobs < 1:
        raise InputError(f"-j is {arguments.jobs}; give 1 or more")
    for definition in arguments.definitions:
        if not re.match(r"[^=]+=", definition):
            raise InputError(f'-D "{definition}" has no value; write VAR=VALUE')
    strictness.check({**os.environ, variables.STRICT: "1"} if arguments.strict else os.environ)
    if arguments.pdb and not console.has_terminal():
        raise InputError("--pdb needs a terminal, and this command's input or output is not one")
    try:
        Selection({variables.SELECT: arguments.expression or ""}).prepare()
    except BadSelection as error:
        raise InputError(str(error)) from None


def _chosen(arguments: argparse.Namespace, everything: list[Registered], build: Path) -> list[Registered]:
    if not everything and not arguments.names:
        fix = "`gen-tests why NAME` says why a row is not registered"
        raise InputError(f"{display_path(build)} has no test to run; {fix}")
    wanted: dict[int, Registered] = {}
    for name in arguments.names:
        tests = names.named(name, everything)
        if not tests:
            raise InputError(_why_not(name, build))
        wanted |= {test.number: test for test in tests}
    tests = list(wanted.values()) or everything
    if not arguments.expression and not arguments.cases:
        return tests
    # Any other test would run in full, whatever was selected.
    supervised = [test for test in tests if test.spec]
    if not supervised:
        raise InputError(f"cases can be selected only in tests under gen_tests' macros, and not in {_some(tests)}")
    return supervised


def _why_not(name: str, build: Path) -> str:
    from gen_tests.explain import explain

    if os.path.isdir(name):
        return f"{display_path(build)} has no test from the folder {name}"
    answer = explain(name, build)
    return f"{name} is not the file of a test in this build" if answer.is_registered else "\n".join(answer.lines)


def _variables(arguments: argparse.Namespace, tests: list[Registered]) -> dict[str, str]:
    env = {}
    if arguments.expression:
        env[variables.SELECT] = arguments.expression
    if arguments.cases:
        env[variables.SELECT_IDS] = json.dumps(names.case_ids(arguments.cases, tests))
    if env and len(tests) > 1:
        env[variables.SELECT_AMONG] = "1"
    if arguments.strict:
        env[variables.STRICT] = "1"
    if arguments.build is None:
        env[variables.BUILD_IS_DEFAULT] = "1"
    return env


def _run_one(words: list[str], env: dict[str, str], stops_at_failure: bool) -> int:
    """Its output is shown as it comes. On a terminal, it may stop in the debugger."""
    if not console.has_terminal():
        with ctest.started(words, env) as process:
            ctest.relay_one_test(process, functools.partial(say, end=""))
        return process.returncode
    with console.opened(stops_at_failure) as terminal:
        with ctest.started(words, env | terminal.variables, hears_ctrl_c=False) as process:
            terminal.attend(lambda: ctest.relay_one_test(process, terminal.write))
        if stops_at_failure and process.returncode and not terminal.has_seen_a_failure:
            say("gen_tests: --pdb had nowhere to stop, since no exception caused this; put a breakpoint() before it")
    return process.returncode


def _summarise(build: Path, status_of_ctest: int, is_a_choice: bool) -> int:
    from gen_tests.report.collect import collect
    from gen_tests.report.text import summary

    report = collect([Path(display_path(build))], None, may_lack_parts=is_a_choice)
    if status_of_ctest and report.is_green:
        # As for a flag that ctest refuses. The report is then that of an earlier run.
        print(f"gen_tests: error: ctest ended with status {status_of_ctest}; see above", file=sys.stderr)
        return EXIT_FAILED
    say(f"\n{summary(report)}")
    passed = [test.last.notes for test in report.tests if test.status == Outcome.PASSED and test.last.folder]
    # Of several tests, those that pass show no closing line.
    shared = [note for notes in passed[:1] for note in notes if all(note in each for each in passed)]
    if shared and len(report.tests) > 1:
        say(f"\nIn each test that passed: {'; '.join(shared)}")
    return EXIT_OK if report.is_green else EXIT_FAILED


def _some(tests: list[Registered]) -> str:
    return some([test.name for test in tests])
