"""What a run would write, worked out in full before anything is written."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.base.files import write_atomically
from gen_tests.generate import ports, seal, tree
from gen_tests.generate.render import render
from gen_tests.generate.tree import read_cmake
from gen_tests.model import LIST_NAME, TestList
from gen_tests.testlist import read_list

# A file does not say how many ports a test without a row uses; nearly all of Paddle's use two.
_WIDTH_WITHOUT_A_ROW = 2


class State(enum.Enum):
    """A CMakeLists.txt on disk, against what its list says now."""

    CURRENT = "is up to date"
    MISSING = "does not exist"
    STALE = "is out of date"
    TAKEN_OVER = "is from Paddle's generator, and can be taken over"
    EDITED = "was edited since it was generated"
    FOREIGN = "was not written by gen_tests"


@dataclass
class GeneratedFile:
    path: Path
    old: str | None
    new: str
    state: State

    @property
    def holds_handwork(self) -> bool:
        return self.state in (State.EDITED, State.FOREIGN)

    def differences(self) -> list[str]:
        from gen_tests.generate import drift

        return [] if self.old is None else drift.differences(self.old, self.new)


@dataclass
class Plan:
    changes: list[GeneratedFile] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    lists: list[TestList] = field(default_factory=list)

    def write(self) -> None:
        write_atomically({output.path: output.new.encode(errors="surrogateescape") for output in self.changes})


def plan_tree(list_paths: Sequence[Path]) -> Plan:
    """A CMakeLists.txt beside each list. Raises InputError with every mistake in every list."""
    return plan_lists([read_list(path) for path in list_paths], {})


def plan_lists(lists: list[TestList], unwritten: Mapping[Path, str]) -> Plan:
    """`unwritten` has, by list, the hand-written CMake that is about to stand beside it."""
    old = {each.path: read_cmake(each.path.with_name(tree.CMAKE_NAME)) for each in lists}
    handwritten = {each.path: unwritten.get(each.path) or _handwritten(each.path.parent) for each in lists}
    # A list that its neighbour hands to gen_tests_add() is generated into the build tree instead.
    ours = [testlist for testlist in lists if not tree.adds_list(old[testlist.path])]
    assigned = _assign_ports(ours, old, handwritten)
    plan = Plan(warnings=warnings_or_raise(lists), lists=lists)
    for testlist in ours:
        path = testlist.path.with_name(tree.CMAKE_NAME)
        subdirectories = tree.subdirectories(path.parent, testlist.no_subdirectory, old.keys())
        new = render(testlist, assigned[testlist.path], subdirectories, includes=handwritten[testlist.path] is not None)
        state = _state(path, old[testlist.path], new)
        if state is not State.CURRENT:
            plan.changes.append(GeneratedFile(path, old[testlist.path], new, state))
    return plan


def is_behind_its_list(list_path: Path) -> bool:
    """Whether the CMakeLists.txt beside a list is as we wrote it, and has other tests than the list has now."""
    from gen_tests.generate import drift

    old = read_cmake(list_path.with_name(tree.CMAKE_NAME)) or ""
    if seal.read_seal(old) != (seal.FORMAT, seal.fingerprint(old)):
        return False
    testlist = read_list(list_path, require_files=False)
    if testlist.has_errors:
        return True
    held = ports.held_ports(old)
    first_ports = {claim.name: held[claim.name].first for claim in ports.claims(testlist) if claim.name in held}
    subdirectories = tree.subdirectories(list_path.parent, testlist.no_subdirectory)
    new = render(testlist, first_ports, subdirectories, includes=_handwritten(list_path.parent) is not None)
    return new != old and bool(drift.differences(old, new, only_tests=True))


def _handwritten(folder: Path) -> str | None:
    return read_cmake(folder / tree.HANDWRITTEN_NAME)


def _assign_ports(
    lists: Sequence[TestList], old: Mapping[Path, str | None], handwritten: Mapping[Path, str | None]
) -> dict[Path, dict[str, int]]:
    """Fixed ports for `lists`, given the CMake text that each had, clear of every other list in their tree."""
    held = {testlist.path: ports.held_ports(old[testlist.path] or "") for testlist in lists}
    wanted = [claim for testlist in lists for claim in ports.claims(testlist)]
    reserved = [each for text in handwritten.values() for each in _ports_without_rows(text)]
    reserved += _ports_elsewhere([each.path for each in lists]) if wanted else ()
    return ports.assign(wanted, held, reserved)


def _ports_without_rows(cmake: str | None) -> list[ports.Held]:
    held = ports.held_ports(cmake or "").values()
    return [ports.Held(first, max(width, _WIDTH_WITHOUT_A_ROW)) for first, width in held]


def warnings_or_raise(lists: Sequence[TestList]) -> list[Diagnostic]:
    diagnostics = [diagnostic for testlist in lists for diagnostic in testlist.diagnostics]
    if any(diagnostic.is_error for diagnostic in diagnostics):
        raise InputError(*diagnostics)
    return diagnostics


def _ports_elsewhere(list_paths: Sequence[Path]) -> Iterator[ports.Held]:
    in_this_run = {path.parent for path in list_paths}
    roots = {tree.tree_root(folder) for folder in in_this_run}
    for root in (root for root in roots if roots.isdisjoint(root.parents)):
        for folder, files in tree.source_folders(root):
            if folder in in_this_run or tree.CMAKE_NAME not in files:
                continue
            if tree.HANDWRITTEN_NAME in files:
                yield from _ports_without_rows(_handwritten(folder))
            held = ports.held_ports(read_cmake(folder / tree.CMAKE_NAME) or "")
            listed = ports.claims(read_list(folder / LIST_NAME)) if held and LIST_NAME in files else []
            widths = {claim.name: claim.width for claim in listed}
            for name, (first, width) in held.items():
                yield ports.Held(first, max(width, widths.get(name, _WIDTH_WITHOUT_A_ROW)))


def _state(path: Path, old: str | None, new: str) -> State:
    if old == new:
        return State.CURRENT
    if old is None or not old.strip():
        return State.MISSING
    written = seal.read_seal(old)
    if written is None:
        from gen_tests.generate import drift

        if not drift.is_from_paddle(old):
            return State.FOREIGN
        return State.EDITED if drift.differences(old, new) else State.TAKEN_OVER
    if written[0] > seal.FORMAT:
        raise InputError(Diagnostic(path, None, f"has format {written[0]}, from a newer gen_tests; upgrade gen_tests"))
    actual = (seal.FORMAT, seal.fingerprint(old))
    if actual == seal.read_seal(new):
        return State.CURRENT if actual == written else State.STALE
    return State.STALE if actual == written else State.EDITED
