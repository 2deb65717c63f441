"""From a name to the rows, files and tests that go by it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from gen_tests.base.errors import display_path, nearest
from gen_tests.explain import registered
from gen_tests.explain.configured import Configured, Variables, first_false, read_build
from gen_tests.generate import tree
from gen_tests.generate.render import ASSUME_GPU, guards
from gen_tests.model import LIST_NAME, Row, TestList
from gen_tests.schedule.listing import Listed, list_matching
from gen_tests.testlist import conditions, read_list


class Answer(NamedTuple):
    is_registered: bool
    lines: list[str]


class _Found(NamedTuple):
    testlist: TestList
    row: Row

    @property
    def place(self) -> str:
        return f"{display_path(self.testlist.path)}:{self.row.line}"

    @property
    def guards(self) -> tuple[str, ...]:
        return guards(self.row.os, self.row.arch, self.row.conditions)


def explain(asked: str, build: Path) -> Answer:
    configured = read_build(build)
    stem = os.path.basename(asked).removesuffix(".py").removesuffix(".sh")
    with ThreadPoolExecutor(1) as beside:
        listing = beside.submit(list_matching, build, _pattern_for(asked, stem), configured.first_configuration)
        folders = dict(tree.source_folders(configured.source.resolve()))
        paths = {*configured.lists, *(folder / LIST_NAME for folder, files in folders.items() if LIST_NAME in files)}
        lists = [read_list(path, require_files=False) for path in sorted(paths)]
        matching, other_names = listing.result()
    tests = {test.name: test for test in matching}
    name = asked if asked in tests else stem
    rows = [_Found(each, row) for each in lists for row in each.rows]
    found = [each for each in rows if _goes_by(each.row, name)]

    names = (
        [name]
        if name in tests
        else [test.name for each in found if each.row.name == name for test in each.row.variants()]
    )
    enabled = [
        tests[each] for each in dict.fromkeys(names) if each in tests and not tests[each].properties.get("DISABLED")
    ]
    if enabled:
        return Answer(True, _registered(name, enabled, found, configured))
    if found:
        return Answer(
            False,
            [f"{name} does not run in this build", *(line for each in found for line in _absent(each, configured))],
        )
    if name in tests:
        return Answer(False, [f"{name} is disabled by its DISABLED property, in CMake that no list generated"])
    folders |= {path.parent: os.listdir(path.parent) for path in configured.lists}
    files = [folder / file for folder in folders for file in (f"{name}.py", f"{name}.sh") if file in folders[folder]]
    if files:
        return Answer(False, [_without_a_row(file) for file in files])
    match = nearest(name, {*tests, *other_names, *(each.row.name for each in rows)})
    return Answer(False, [f"no test, row or file is named {name}{f'; did you mean {match}?' if match else ''}"])


def _pattern_for(*names: str) -> str:
    """For the tests of these names, and the others of their rows."""
    escaped = (re.sub(r"[][^$.*+?()|\\]", r"\\\g<0>", name) for name in names if name)
    return f"^({'|'.join(escaped) or ' '})([.]|$)"


def _goes_by(row: Row, name: str) -> bool:
    return name == row.name or (name.startswith(f"{row.name}.") and any(name == each.name for each in row.variants()))


def _registered(name: str, tests: list[Listed], found: list[_Found], configured: Configured) -> list[str]:
    reached = [each for each in found if each.testlist.path in configured.lists and not each.row.disabled]
    if len(reached) > 1:
        reached = [each for each in reached if not first_false(each.guards, configured.lists[each.testlist.path])]
    origin = f"from {reached[0].place}" if reached else "by CMake that no list generated"
    lines = [f"{name} is registered, {origin}"]
    if tests[0].name != name:
        lines += [f"  Its row makes {len(tests)} tests. The first is {tests[0].name}"]
    return lines + registered.describe(tests[0], reached[0].row if reached else None)


def _absent(found: _Found, configured: Configured) -> Iterator[str]:
    variables = configured.lists.get(found.testlist.path)
    if found.row.disabled:
        yield f"  {found.place}: it is disabled: {found.row.disabled}"
    elif found.testlist.has_errors:
        yield f"  {found.place}: its list has mistakes"
        yield from (f"    {each}" for each in found.testlist.diagnostics if each.is_error)
    elif variables is None and first_false(["NOT DEFINED WITH_TESTING OR WITH_TESTING"], _testing(configured)):
        yield f"  {found.place}: WITH_TESTING is {configured.cache['WITH_TESTING']}, so no list registers anything"
    elif variables is None:
        yield f"  {found.place}: this build did not reach the list; generate, and add its folder to the project"
    elif guard := first_false(found.guards, variables):
        yield from _false_guard(found, guard, variables)
    else:
        fix = "run python -m gen_tests, and configure again"
        yield f"  {found.place}: no guard on a variable is false, so the build may be older than the row; {fix}"
        yield from (f"    its guard {guard}" for guard in found.guards)


def _testing(configured: Configured) -> Variables:
    return {name: value for name, value in configured.cache.items() if name == "WITH_TESTING"}


def _false_guard(found: _Found, guard: str, variables: Variables) -> Iterator[str]:
    shown = guard.replace(f" OR {ASSUME_GPU}", "").replace("(WITH_GPU)", "WITH_GPU")
    yield f"  {found.place}: the guard {shown} is false"
    for name in dict.fromkeys(conditions.variables(shown)):
        if name in variables:
            yield f'    {name} is "{variables[name]}"'
        else:
            yield f"    {name} is not defined"


def _without_a_row(file: Path) -> str:
    fix = "add one to" if file.with_name(LIST_NAME).exists() else "begin"
    return f"{display_path(file)} exists, but no row names it; {fix} {display_path(file.with_name(LIST_NAME))}"
