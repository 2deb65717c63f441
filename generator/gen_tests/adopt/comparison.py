"""Comparing a folder before and after its adoption."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.adopt import guards, proof, syntax
from gen_tests.adopt.proof import Observation, Variables
from gen_tests.adopt.syntax import Statement
from gen_tests.generate.tree import CMAKE_NAME, HANDWRITTEN_NAME
from gen_tests.model import ARCHS, CONFIGURATIONS
from gen_tests.testlist import conditions

ALL_ON = "every guard on"


@dataclass
class Comparison:
    differences: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # test: what: configurations
    tests: set[str] = field(default_factory=set)
    configurations: int = 0
    moved_ports: dict[str, str] = field(default_factory=dict)
    told_their_timeout: set[str] = field(default_factory=set)
    unproven: list[str] = field(default_factory=list)

    def differs(self, test: str, what: str, configuration: str) -> None:
        self.differences.setdefault(test, {}).setdefault(what, []).append(configuration)


def variables_of(configuration: str) -> dict[str, str]:
    """From `A;B=1`, in which a name alone is on."""
    items = (item.strip().partition("=") for item in configuration.split(";") if item.strip())
    return {name: value if equals else "ON" for name, equals, value in items}


class Baseline:
    """What the folder's CMake does today."""

    def __init__(self, folder: Path, cmake: str, handwritten: str | None, more: Mapping[str, Variables]) -> None:
        self._folder = folder
        statements = [each for block in syntax.parse(folder / CMAKE_NAME, cmake) for each in block.walk()]
        included = [
            each for block in syntax.parse(folder / HANDWRITTEN_NAME, handwritten or "") for each in block.walk()
        ]
        self._commands = {each.name for each in statements + included} - {"#", "else", "elseif"}
        functions = [each for each in statements if each.name == "function" and each.words]
        ours = {inner for each in functions if each.words[0].startswith("_gen_tests_") for inner in each.walk()}
        self._branches = [each for each in statements if each.name in ("if", "elseif", "else") and each not in ours]
        self._configurations = {name: variables_of(text) for name, text in CONFIGURATIONS.items()}
        self._configurations |= {ALL_ON: _all_on(self._branches), **{name: dict(each) for name, each in more.items()}}
        if "PADDLE_BINARY_DIR" in cmake:
            for variables in self._configurations.values():
                variables.setdefault("PADDLE_BINARY_DIR", "/paddle/build")
        for index, branch in reversed(list(enumerate(self._branches))):
            # A line break is needed, or two commands would share a line.
            cmake = (
                f'{cmake[: branch.head_end]}\nmessage(STATUS "gen_tests reached {index}")\n{cmake[branch.head_end :]}'
            )
        self._before = self._observe(cmake, handwritten)
        if self._before[ALL_ON].error:
            # The rows of a GPU/ROCM pair share a name, so they cannot both be on.
            all_on = self._configurations.pop(ALL_ON)
            archs = [name for name in all_on if name.removeprefix("WITH_") in ARCHS] or [""]
            for arch in archs:
                others = {name: value for name, value in all_on.items() if name == arch or name not in archs}
                self._configurations[f"{ALL_ON}{arch and f' for {arch}'}"] = others
            self._before = self._observe(cmake, handwritten)

    def compare(self, cmake: str, handwritten: str | None, not_runnable: set[tuple[str, str]]) -> Comparison:
        comparison = Comparison(unproven=list(self._unreached()))
        for name, after in self._observe(cmake, handwritten).items():
            before = self._before[name]
            if before.error:
                comparison.unproven.append(
                    f"under {name}, the old file does not configure: {re.sub(r':[0-9]+ ', ' ', before.error)}"
                )
            elif after.error:
                comparison.differs("", f"the new file does not configure: {after.error}", name)
            else:
                comparison.configurations += 1
                _compare(comparison, name, before, after, not_runnable)
        if not comparison.configurations and not comparison.differences:
            comparison.differs(
                "", f"nothing to compare; set what it needs with --config. {comparison.unproven[-1]}", "all"
            )
        return comparison

    def _observe(self, cmake: str, handwritten: str | None) -> dict[str, Observation]:
        with proof.stage(self._folder, self._commands) as stage:
            stage.set(cmake, handwritten)
            return {name: stage.observe(variables) for name, variables in self._configurations.items()}

    def _unreached(self) -> Iterator[str]:
        reached = set().union(*(each.reached for each in self._before.values()))
        lines_by_guard: dict[str, list[str]] = {}
        outer: list[tuple[syntax.Guard, ...]] = []
        for index, branch in enumerate(self._branches):
            chain = (
                (*branch.guards, syntax.Guard(conditions.join(branch.words))) if branch.name == "if" else branch.guards
            )
            is_inside_another = any(chain[: len(each)] == each != chain for each in outer)
            if (
                index not in reached
                and not is_inside_another
                and not re.search("(?i)gen_tests_|WITH_TESTING", str(chain[-1]))
            ):
                outer.append(chain)
                lines_by_guard.setdefault(str(chain[-1]), []).append(str(branch.line))
        for guard, lines in lines_by_guard.items():
            yield f"no configuration made {guard} true, on line {', '.join(lines)}"


def _all_on(branches: list[Statement]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for text in (conditions.join(branch.words) for branch in branches if branch.words):
        try:
            names = conditions.variables(text)
        except ValueError:
            names = re.findall(r"\bWITH_\w+", text)
        for name in names:
            is_number = re.search(rf"{re.escape(name)}\W* (VERSION_)?(GREATER|LESS|EQUAL)", text)
            variables[name] = "999999" if is_number or variables.get(name) == "999999" else "ON"
    return {name: value for name, value in variables.items() if name.isidentifier() and name not in guards.ALWAYS_TRUE}


def _compare(
    comparison: Comparison, name: str, before: Observation, after: Observation, not_runnable: set[tuple[str, str]]
) -> None:
    for call in sorted(set(before.calls) ^ set(after.calls)):
        comparison.differs("", f"{call} would {'go' if call in before.calls else 'be new'}", name)
    for test in {**before.tests, **after.tests}:
        old, new = dict(before.tests.get(test, {})), dict(after.tests.get(test, {}))
        if not new and (test, old.get("START_BASH", "")) in not_runnable:
            continue
        if not old or not new:
            comparison.differs(test, "would be lost" if old else "would be new", name)
            continue
        comparison.tests.add(test)
        if "START_BASH" in old and old.get(proof.PORT) != new.get(proof.PORT):
            comparison.moved_ports[test] = f"{old.pop(proof.PORT, 'none')} to {new.pop(proof.PORT, 'none')}"
        # Early versions of Paddle's generator gave the timeout to CTest alone.
        if proof.LAUNCHERS_TIMEOUT in new.keys() - old.keys():
            comparison.told_their_timeout.add(test)
            del new[proof.LAUNCHERS_TIMEOUT]
        for key in {**old, **new}:
            if old.get(key) != new.get(key):
                comparison.differs(
                    test, f"{key} is {old.get(key, 'unset')}, and would be {new.get(key, 'unset')}", name
                )
