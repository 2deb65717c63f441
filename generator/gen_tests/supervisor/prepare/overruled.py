"""Saying so when a variable that a row sets, in its envs cell or its ENVIRONMENT property, cannot have its value."""

from __future__ import annotations

from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import recorder
from gen_tests.protocol.events import Note
from gen_tests.protocol.job import Job
from gen_tests.resources.own_devices import OwnDevices
from gen_tests.resources.vendors import is_visibility_variable
from gen_tests.supervisor.prepare import environment


def note(job: Job, wishes: dict[str, str]) -> None:
    """The notes join the test's closing line."""
    if not wishes:
        return
    # With several hosts, the placement is not known yet.
    for_all = job.placement.env | adapter_for(job.framework).job_variables(job) if job.nodes == 1 else {}
    for_each = environment.for_rank(job, 0, ["127.0.0.1:0"] * job.ranks)
    own = OwnDevices.named_in(for_all)
    for name, wish in wishes.items():
        if is_visibility_variable(name) and job.nodes > 1:
            fate = "is ignored, since each host has its own"
        elif own and name in own.variables and own.complaint_about(wish):
            fate = f'is replaced by "{for_all[name]}", since the test {own.complaint_about(wish)}'
        elif for_all.get(name, wish) != wish:
            fate = f'is replaced by "{for_all[name]}"'
        elif name in for_each:
            fate = "is replaced by each rank's own"
        else:
            continue
        recorder.record_in(job.folder, 0, Note(f"the row's {name}={wish} {fate}"))
