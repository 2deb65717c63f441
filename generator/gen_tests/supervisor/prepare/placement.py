"""Which devices a job runs on."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping

from gen_tests.buildtree.ctest_run import CtestRun
from gen_tests.buildtree.manifest import Spec
from gen_tests.frameworks.adapter import Adapter
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Placement, Refusal
from gen_tests.resources import devices
from gen_tests.resources.machine import Machine, discover
from gen_tests.resources.own_devices import OwnDevices


class _Program(Adapter):
    """A compiled program brings its own runtime, whatever is installed for Python."""

    title = "a compiled program"


def machine_for_rows(specs: list[Spec]) -> Machine:
    built_for = []
    for framework, in_build_tree in dict.fromkeys((spec.framework, spec.paddle_python) for spec in specs):
        path = os.pathsep.join([in_build_tree, os.environ.get("PYTHONPATH", "")])
        built_for += adapter_for(framework).vendors({**os.environ, "PYTHONPATH": path}) or []
    return discover(os.environ, built_for)


def machine_for(job: Job) -> Machine:
    return discover(job.env, adapter_for(job.framework).vendors(job.env) or [])


def of_job(job: Job, machine: Machine) -> Placement | Refusal:
    """For a job that CTest has given no devices: a launch(), or the part of a row on one of its hosts."""
    adapter = adapter_for(job.framework)
    placement = devices.place(job.need, machine, None, job.env, adapter)
    return placement if isinstance(placement, Refusal) else _with_ranks_as_asked(placement, adapter, job.env)


def of_row(spec: Spec, run: CtestRun | None, env: dict[str, str]) -> Placement | Refusal:
    machine = run.machine if run else machine_for_rows([spec])
    given = devices.given_by_ctest(os.environ) if run else None
    if run and not given and (not run.hands_out_devices or machine.is_too_full_for(spec.need)):
        given = None  # it runs alone
    adapter = _adapter_of(spec)
    placement = devices.place(spec.need, machine, given, env, adapter)
    if isinstance(placement, Refusal) or placement.is_simulated:
        return placement
    placement = _showing_as_asked(placement, machine, spec.variables())
    return _with_ranks_as_asked(placement, adapter, env) if spec.ranks else placement


def _adapter_of(spec: Spec) -> Adapter:
    if spec.command and not os.path.basename(spec.command[0]).startswith("python"):
        return _Program()
    return adapter_for(spec.framework)


def _with_ranks_as_asked(placement: Placement, adapter: Adapter, env: Mapping[str, str]) -> Placement:
    why = adapter.why_ranks_stay_on_cpu(env)
    return _moved_to_cpu(placement, why) if why else placement


def _showing_as_asked(placement: Placement, machine: Machine, wishes: dict[str, str]) -> Placement:
    """A visibility variable in a row chooses among the test's own devices, as it would if the test had set it."""
    name = next((name for name in (*machine.variables, *machine.inner_variables) if name in wishes), None)
    if name is None:
        return placement
    own = OwnDevices.named_in(placement.env)
    if own is None:  # the machine has no device, so no other test has one to lose
        return dataclasses.replace(placement, env=placement.env | {name: wishes[name]})
    shown = own.translate(wishes[name])
    placement = dataclasses.replace(placement, env=placement.env | machine.showing(shown))
    if not shown or placement.is_on_cpu:
        return _moved_to_cpu(placement, f"the row's {name} hides every device")
    return devices.computing_on(placement, shown)


def _moved_to_cpu(placement: Placement, why: str) -> Placement:
    if placement.is_on_cpu:
        return placement
    return dataclasses.replace(devices.computing_on(placement, []), kind="cpu", why_cpu=why)
