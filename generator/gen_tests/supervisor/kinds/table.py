"""From a job to the class of its kind."""

from __future__ import annotations

from gen_tests.protocol.job import Job, JobKind
from gen_tests.supervisor.kinds.command import CommandKind
from gen_tests.supervisor.kinds.launcher import LauncherKind
from gen_tests.supervisor.kinds.program import ProgramKind
from gen_tests.supervisor.kinds.python import ModulesKind, ScriptKind

_CLASSES = {
    JobKind.MODULES: ModulesKind,
    JobKind.SCRIPT: ScriptKind,
    JobKind.LAUNCHER: LauncherKind,
    JobKind.PROGRAM: ProgramKind,
    JobKind.COMMAND: CommandKind,
}


def kind_of(job: Job) -> CommandKind:
    return _CLASSES[job.kind](job)
