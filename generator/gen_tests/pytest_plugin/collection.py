"""Finding the cases of a module that was written for ranks, in a process that is none."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator

import pytest

from gen_tests.base.errors import InputError
from gen_tests.base.installation import HOOK_FOLDER
from gen_tests.buildtree.manifest import Spec
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job, JobKind
from gen_tests.pytest_plugin.rows import Rows, Tests
from gen_tests.rank.cases.pytest_observer import case_id
from gen_tests.supervisor.prepare import environment, row


class WholeModule(pytest.Item):
    """Stands for all the cases of a module that can be imported only on its ranks."""

    def runtest(self) -> None:
        raise NotImplementedError("the ranks run it")

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        return self.path, 0, f"{self.path.name} on its ranks"


class RankedModule(pytest.Module):
    rows: Rows
    tests: Tests
    found: set[str]  # the node ids of all its cases, selected or not

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        try:
            self.tests = self.rows.tests_of(self.path)
        except InputError as error:
            raise self.CollectError(str(error)) from None
        try:
            with _as_its_row_says(self.tests.specs[0]) if self.tests.specs else contextlib.nullcontext():
                nodes = list(super().collect())
                self.found = set(_node_ids(nodes))
        except (Exception, SystemExit, pytest.skip.Exception, pytest.fail.Exception):
            # It may need its peers even to be imported. If it is broken instead, the ranks will say so.
            self.found = set()
        return nodes if self.found else [WholeModule.from_parent(self, name="on_its_ranks")]


def ids_of(item: pytest.Item) -> list[str]:
    """What the ranks may call it: unittest names a case after the module that defines its class."""
    if isinstance(item, WholeModule):
        return []
    inside = item.nodeid.partition("::")[2]
    modules = [item.path.stem]
    if kind := getattr(item, "cls", None):
        modules.append(kind.__module__.rpartition(".")[2])
    return [case_id(f"{module}.py::{inside}") for module in dict.fromkeys(modules)]


def _node_ids(nodes: Iterable[pytest.Item | pytest.Collector]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, pytest.Collector):
            yield from _node_ids(node.collect())
        else:
            yield node.nodeid


@contextlib.contextmanager
def _as_its_row_says(spec: Spec) -> Iterator[None]:
    """The row's variables and import path, for the import alone."""
    own = spec.variables() | _as_a_lone_rank(spec)
    earlier_env, earlier_path = {name: os.environ[name] for name in own if name in os.environ}, set(sys.path)
    wanted = row.env_of(spec)["PYTHONPATH"].split(os.pathsep)
    added = [folder for folder in wanted if folder not in earlier_path and folder != HOOK_FOLDER]
    os.environ.update(own)
    sys.path[:0] = added
    try:
        yield
    finally:
        for name in own:
            os.environ.pop(name, None)
        os.environ.update(earlier_env)
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def _as_a_lone_rank(spec: Spec) -> dict[str, str]:
    """The framework is told of a world of one, so that a module which joins it when imported waits for nobody."""
    job = Job(name=spec.name, kind=JobKind.MODULES, words=[], framework=spec.framework, ranks=1)
    return environment.for_rank(job, 0, ["127.0.0.1:0"]) | {variables.WORLD_SIZE: str(spec.ranks)}
