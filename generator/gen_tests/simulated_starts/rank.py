"""The start of a rank whose script a simulated test has started itself. It is a warm one if it can be."""

from __future__ import annotations

import os
from typing import NoReturn

from gen_tests.forkserver import start as forkserver
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job, JobKind


def main(words: list[str]) -> NoReturn:
    job = Job(name=words[0], kind=JobKind.SCRIPT, words=words, framework=os.environ.get(variables.FRAMEWORK, ""))
    own_names = [variables.RANK, variables.WORLD_SIZE, *adapter_for(job.framework).stale_variables]
    forkserver.start(job, dict(os.environ), own_names, lifeline=None)
