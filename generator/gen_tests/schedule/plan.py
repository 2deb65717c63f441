"""The plan for one run of ctest, as CMake code."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.buildtree import history, manifest, paths
from gen_tests.buildtree.ctest_run import CtestRun
from gen_tests.buildtree.manifest import Spec
from gen_tests.buildtree.timeouts import Timeouts, scale_in
from gen_tests.protocol import strictness, wire
from gen_tests.protocol.debugging import SECONDS_OF_NO_LIMIT
from gen_tests.protocol.variables import DEBUGGER, RUN, TIMEOUTS
from gen_tests.resources import devices
from gen_tests.schedule import ctest_run, resources, shards
from gen_tests.schedule.allocation import allocate
from gen_tests.schedule.invocation import Invocation
from gen_tests.schedule.listing import list_tests
from gen_tests.schedule.script import PlanScript
from gen_tests.supervisor.prepare import placement, workdir

_TIMEOUT_IF_NONE = 120
# A smaller one is quick to read, and a larger one is overdue for trimming.
_HISTORY_BYTES_READ_IN_PART = range(2**19, 2**26)


def plan_run(build: str, projects_spec: str, test_count: int | None) -> PlanScript:
    ctest = Invocation.of_parent()
    shard = shards.parse(value) if (value := os.environ.get("GEN_TESTS_SHARD")) else None
    strictness.check(os.environ)
    timeouts = Timeouts(scale_in(os.environ), ctest.timeout)
    # Shards must all weigh the same tests.
    may_run = None if shard else ctest.name_filter
    specs = manifest.read_all(build, timeouts, may_run, test_count)
    named_history = _named_history(build)

    script = PlanScript()
    shard_record = None
    if shard:
        shard_record, elsewhere = _shard(build, specs, ctest, history.durations(named_history), *shard)
        script.leave_out(elsewhere)
    if ctest.only_lists:
        script.variables["_gen_tests_only_lists"] = "1"
        return script

    machine = placement.machine_for_rows(specs)
    if machine.problem:
        print(Diagnostic(None, None, f"{machine.problem}, so tests will lack GPUs", "warning"), file=sys.stderr)
    allocation = allocate(script, build, specs, machine, ctest, _users_file(ctest, projects_spec))
    seconds_to_prepare = workdir.seconds_to_allow(build, specs)
    _set_timeouts(script, specs, timeouts, ctest, seconds_to_prepare)
    _set_costs(script, specs, [*named_history, *_own_history(build, specs, may_run is None)], allocation.pool)
    run = CtestRun(
        id=os.urandom(6).hex(),
        pid=os.getppid(),
        secret=os.urandom(16).hex(),
        machine=allocation.machine,
        hands_out_devices=allocation.is_by_ctest,
        is_verbose=ctest.is_verbose,
        seconds_to_prepare=seconds_to_prepare,
    )
    script.set_environment(RUN, wire.encode(run).decode().strip())
    ctest_run.record(build, run.id, run.machine.devices, shard_record, ctest)
    return script


def _set_timeouts(
    script: PlanScript, specs: list[Spec], timeouts: Timeouts, ctest: Invocation, seconds_to_prepare: float
) -> None:
    script.set_environment(TIMEOUTS, timeouts.as_variable())
    is_scaled = timeouts.scale != 1
    if is_scaled:
        # The project's other tests are on the same slow machine.
        for test in list_tests(os.curdir, ctest.selection or ctest.configuration, ctest.program):
            if seconds := test.properties.get("TIMEOUT", timeouts.default):
                script.properties[test.name]["TIMEOUT"] = str(timeouts.apply(seconds))
    for spec in specs:
        is_replaced = spec.has_default_timeout and timeouts.default
        if is_scaled or seconds_to_prepare or is_replaced or spec.is_strict(os.environ):
            script.properties[spec.name]["TIMEOUT"] = str(spec.timeout and spec.timeout + seconds_to_prepare)
        if DEBUGGER in os.environ:
            script.properties[spec.name]["TIMEOUT"] = str(SECONDS_OF_NO_LIMIT)


def _own_history(build: str, specs: list[Spec], is_every_test: bool) -> list[history.Entry]:
    """A run of a few tests does not wait for a large history to be read whole, and brought within its bounds."""
    path = paths.history_file(build)
    if history.mend(path):
        text = "this history was damaged; what could be read is kept"
        print(Diagnostic(path, None, text, "warning"), file=sys.stderr)
    if not is_every_test and os.path.exists(path) and os.path.getsize(path) in _HISTORY_BYTES_READ_IN_PART:
        return history.read(path, [spec.id for spec in specs]) if len(specs) > 1 else []
    return history.merge_into(path)


def _set_costs(
    script: PlanScript, specs: list[Spec], entries: list[history.Entry], pool: resources.Pool | None
) -> None:
    durations = history.durations(entries)
    if not durations:
        return
    seconds = shards.expected_seconds({spec.id: spec.timeout or _TIMEOUT_IF_NONE for spec in specs}, durations)
    for spec in specs:
        if not spec.has_own_cost:
            script.properties[spec.name]["COST"] = f"{_cost(spec, seconds[spec.id], pool):.3f}"


def _cost(spec: Spec, seconds: float, pool: resources.Pool | None) -> float:
    """CTest starts the costliest test that fits. Wide tests go early, since later no gap is wide enough."""
    return seconds * (shards.device_weight(spec.need) if pool else 1)


def _named_history(build: str) -> list[history.Entry]:
    name = os.environ.get("GEN_TESTS_HISTORY")
    if not name:
        return []
    path = _as_the_user_meant(name)
    if path.resolve() == Path(paths.history_file(build)).resolve():
        raise InputError("GEN_TESTS_HISTORY names the file that this run writes to; name a copy, so that shards agree")
    if not path.exists():
        print(Diagnostic(path, None, "no such history yet, so timeouts stand in for it", "warning"), file=sys.stderr)
    return history.read(path)


def _as_the_user_meant(name: str) -> Path:
    """ctest has changed its folder by now. The shell's is still in PWD."""
    from_shell = Path(os.environ.get("PWD", ""), name)
    return from_shell if from_shell.exists() or not Path(name).exists() else Path(name)


def _users_file(ctest: Invocation, projects_spec: str) -> Path | None:
    name = [projects_spec, *ctest.values("--resource-spec-file")][-1]
    return _as_the_user_meant(name) if name else None


def _shard(
    build: str, specs: list[Spec], ctest: Invocation, durations: dict[str, float], index: int, count: int
) -> tuple[dict[str, Any], list[str]]:
    """This shard's record, and the tests that belong to the others."""
    selection = ctest.selection if os.path.samefile(build, os.curdir) else None
    listed = list_tests(build, selection or ctest.configuration, ctest.program)
    # A fixture has to exist in every shard that needs it.
    tests = [test for test in listed if not {"FIXTURES_SETUP", "FIXTURES_CLEANUP"} & test.properties.keys()]
    disabled = {test.name for test in tests if test.properties.get("DISABLED")}
    needs = {spec.name: shards.device_weight(spec.need) * spec.nodes for spec in specs}
    timeouts = {test.name: test.properties.get("TIMEOUT") or _TIMEOUT_IF_NONE for test in tests}
    seconds = shards.expected_seconds(timeouts, durations)
    weights = {}
    for test in tests:
        labels = manifest.labels_as_paddle_reads(test.name, test.properties.get("LABELS", []))
        by_label = devices.need_of("", 0, labels, False)
        weight = seconds[test.name] * needs.get(test.name, shards.device_weight(by_label))
        weights[test.name] = 0 if test.name in disabled else weight
    parts = shards.split(weights, count)
    mine = set(parts[index - 1])
    record = {
        "index": index,
        "count": count,
        "split": hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16],
        "tests": None if selection is None else sorted(mine - disabled),
    }
    return record, [name for name in weights if name not in mine]
