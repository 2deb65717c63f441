"""From the names on a command line to registered tests."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gen_tests.buildtree import manifest, paths
from gen_tests.buildtree.manifest import Spec
from gen_tests.schedule.listing import list_tests


@dataclass(frozen=True)
class Registered:
    number: int  # CTest's
    name: str
    command: list[str]  # empty while its program has not been built
    spec: Spec | None  # for a test that runs under our supervisor

    def needs_building(self, build: Path) -> bool:
        """Whether it runs a program that the project builds."""
        if self.spec and self.spec.target:
            return True
        command = self.spec.command if self.spec else self.command
        if not command:
            return not self.spec
        return Path(command[0]).is_relative_to(build)


def enabled_tests(build: Path, configuration: Sequence[str]) -> list[Registered]:
    specs = {spec.id: spec for spec in specs_of(build)}
    tests = []
    for number, listed in enumerate(list_tests(build, configuration), 1):
        if not listed.properties.get("DISABLED"):
            spec = specs.get(listed.command[-1]) if "gen_tests.run" in listed.command else None
            tests.append(Registered(number, listed.name, listed.command, spec))
    return tests


def specs_of(build: Path) -> list[Spec]:
    """None where no test is under our macros. Raises InputError if the record of them is damaged."""
    path = paths.manifest_file(build)
    return manifest.read_all(build) if os.path.exists(path) and os.path.getsize(path) else []


def named(name: str, tests: Sequence[Registered]) -> list[Registered]:
    """A test; else a row, with every test that it makes; else the tests of a file or of a folder."""
    if exact := [test for test in tests if name == test.name or (test.spec and name == test.spec.id)]:
        return exact
    if variants := [test for test in tests if is_of_row(test.name, name)]:
        return variants
    path = Path(name).resolve()
    if path.is_dir():
        return [test for test in tests if test.spec and Path(test.spec.source).resolve().is_relative_to(path)]
    if path.suffix not in (".py", ".sh"):
        return []
    of_that_name = [test for test in tests if is_of_row(test.name, path.stem)]
    if not path.exists():
        return [] if os.path.dirname(name) else of_that_name
    return [test for test in of_that_name if not test.spec or Path(test.spec.source).resolve() == path.parent]


def targets_of(tests: Sequence[Registered], build: Path) -> list[str]:
    """Those that build the tests' programs. None at all if we do not know every one."""
    targets = [test.spec.target if test.spec else "" for test in tests if test.needs_building(build)]
    return list(dict.fromkeys(targets)) if all(targets) else []


def case_ids(cases: Sequence[str], tests: Sequence[Registered]) -> list[str]:
    """A case may be given without its module, and with pytest's `::` in place of dots."""
    modules = dict.fromkeys(module for test in tests if test.spec for module in _modules_of(test.spec))
    ids = []
    for case in cases:
        names, bracket, parameters = case.partition("[")
        dotted = names.replace(".py::", ".").replace("::", ".") + bracket + parameters
        has_module = dotted.partition(".")[0] in modules
        ids += [dotted] if has_module else [dotted, *(f"{module}.{dotted}" for module in modules)]
    return ids


def _modules_of(spec: Spec) -> list[str]:
    names = spec.modules.split(";") if spec.modules else [spec.variables().get("TEST_TARGET_NAME", spec.name)]
    return [name.removesuffix(".py") for name in names]


def is_of_row(test: str, row: str) -> bool:
    """The tests of a matrix, of several ranks and of parts are named row.key=value."""
    return test == row or (test.startswith(f"{row}.") and "=" in test[len(row) :])
