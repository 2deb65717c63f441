"""How this run's tests get their devices, beside what the project does with CTest's resources."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from gen_tests.base.errors import Diagnostic
from gen_tests.buildtree import paths
from gen_tests.buildtree.manifest import Spec
from gen_tests.resources import devices
from gen_tests.resources.machine import Machine
from gen_tests.schedule import project_resources, resources
from gen_tests.schedule.invocation import Invocation
from gen_tests.schedule.resources import Pool
from gen_tests.schedule.script import PlanScript


@dataclass(frozen=True)
class Allocation:
    machine: Machine  # with the devices that this run may use
    pool: Pool | None
    is_by_ctest: bool = True


def allocate(
    script: PlanScript, build: str, specs: list[Spec], machine: Machine, ctest: Invocation, users_file: Path | None
) -> Allocation:
    """`users_file` is a resource file that takes the place of ours."""
    uses_devices = devices.mode(os.environ) not in ("cpu", "simulate")
    wanting = [spec for spec in specs if uses_devices and spec.need.count]
    pool = None
    if users_file:
        pool = resources.users_pool(users_file)
        machine = replace(machine, devices=pool.devices, full={})
    elif machine.devices:
        pool = resources.own_pool(machine.preferred, (spec.need for spec in specs))
    # These pick their own devices, on each host or among the full ones, which CTest cannot keep from other tests.
    picking = {spec.name for spec in wanting if spec.nodes > 1 or machine.is_too_full_for(spec.need)}
    for name in sorted(picking):
        script.properties[name]["RUN_SERIAL"] = "TRUE"
    if not pool and not ctest.has_unseen_settings:
        return Allocation(machine, None)
    exclusive = [device for device in machine.preferred if device in machine.exclusive]
    _say_what_is_given_up(machine, exclusive, wanting)

    project = project_resources.find(ctest)
    if project.generates_its_file:
        if pool:
            _run_alone(script, [spec for spec in wanting if spec.name not in project.groups])
        return Allocation(machine, pool, is_by_ctest=False)

    with_own_gpus = {name for name, groups in project.groups.items() if groups.asks_for_gpus}
    if pool and not users_file:
        spec_file = resources.write_spec(Path(paths.state_folder(build)), pool)
        script.variables["CTEST_RESOURCE_SPEC_FILE"] = spec_file.as_posix()
        unserved = [name for name, groups in project.groups.items() if not groups.fit(pool)]
        if unserved and not project_resources.may_have_unseen_file(build, ctest):
            script.drop_resource_groups(unserved)
            with_own_gpus.difference_update(unserved)
    for spec in wanting:
        text = resources.groups(spec.need, pool, may_share=not exclusive)
        if text and spec.name not in picking and spec.name not in with_own_gpus:
            script.properties[spec.name]["RESOURCE_GROUPS"] = text
    return Allocation(machine, pool)


def _say_what_is_given_up(machine: Machine, exclusive: list[str], wanting: list[Spec]) -> None:
    for device, holder in machine.full.items() if wanting else ():
        _note(f"GPU {device} is full, and is left out unless a test cannot do without it: {holder}")
    if exclusive and any(spec.need.share < 1 for spec in wanting):
        _note(f"GPU {','.join(exclusive)} is in exclusive mode, so a test that asks for a share gets a whole GPU")


def _run_alone(script: PlanScript, specs: list[Spec]) -> None:
    """What the project's file will hold is not known yet, and CTest fails a test that it cannot serve."""
    for spec in specs:
        script.properties[spec.name]["RUN_SERIAL"] = "TRUE"
    if specs:
        _note("the project generates its own resource file, so each of our tests that needs a GPU runs alone")


def _note(text: str) -> None:
    print(Diagnostic(None, None, text, "note"), file=sys.stderr)
