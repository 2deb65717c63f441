"""How this run's tests get their devices, beside what the project does with CTest's resources."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from gen_tests.base.errors import Diagnostic
from gen_tests.buildtree import paths
from gen_tests.buildtree.manifest import Spec
from gen_tests.resources import devices
from gen_tests.schedule import project_resources, resources
from gen_tests.schedule.invocation import Invocation
from gen_tests.schedule.resources import Pool
from gen_tests.schedule.script import PlanScript


@dataclass(frozen=True)
class Allocation:
    pool: Pool | None
    is_by_ctest: bool = True


def allocate(
    script: PlanScript, build: str, specs: list[Spec], found: list[str], ctest: Invocation, users_file: Path | None
) -> Allocation:
    """`found` are the machine's devices, and `users_file` a resource file that takes the place of ours."""
    uses_devices = devices.mode(os.environ) not in ("cpu", "simulate")
    wanting = [spec for spec in specs if uses_devices and spec.need.count]
    for spec in wanting:
        if spec.nodes > 1:
            # Each host picks its own devices, which CTest cannot keep from other tests.
            script.properties[spec.name]["RUN_SERIAL"] = "TRUE"
    pool = None
    if users_file:
        pool = resources.users_pool(users_file)
    elif found:
        pool = resources.own_pool(found, (spec.need for spec in specs))
    elif not ctest.has_unseen_settings:
        return Allocation(None)

    project = project_resources.find(ctest)
    if project.generates_its_file:
        if pool:
            _run_alone(script, [spec for spec in wanting if spec.name not in project.groups])
        return Allocation(pool, is_by_ctest=False)

    with_own_gpus = {name for name, groups in project.groups.items() if groups.asks_for_gpus}
    if pool and not users_file:
        spec_file = resources.write_spec(Path(paths.state_folder(build)), pool)
        script.variables["CTEST_RESOURCE_SPEC_FILE"] = spec_file.as_posix()
        unserved = [name for name, groups in project.groups.items() if not groups.fit(pool)]
        if unserved and not project_resources.may_have_unseen_file(build, ctest):
            script.drop_resource_groups(unserved)
            with_own_gpus.difference_update(unserved)
    for spec in wanting:
        if spec.nodes == 1 and spec.name not in with_own_gpus and (text := resources.groups(spec.need, pool)):
            script.properties[spec.name]["RESOURCE_GROUPS"] = text
    return Allocation(pool)


def _run_alone(script: PlanScript, specs: list[Spec]) -> None:
    """What the project's file will hold is not known yet, and CTest fails a test that it cannot serve."""
    for spec in specs:
        script.properties[spec.name]["RUN_SERIAL"] = "TRUE"
    if specs:
        text = "the project generates its own resource file, so each of our tests that needs a GPU runs alone"
        print(Diagnostic(None, None, text, "note"), file=sys.stderr)
