"""The two ways in which a rank begins. The choice is made here, before any of the user's code runs, and is final."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from typing import NoReturn

from gen_tests.base import processes
from gen_tests.base.errors import as_our_fault
from gen_tests.base.installation import python_command
from gen_tests.forkserver.cold import ColdStart
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import recorder, variables
from gen_tests.protocol.events import RankStarted
from gen_tests.protocol.job import Job
from gen_tests.rank.coverage import is_measured


def start(job: Job, env: dict[str, str], own_names: Iterable[str], lifeline: int | None) -> NoReturn:
    """Replace this process, which is in the rank's folder and has its streams, with the rank or its stand-in.

    `own_names` are the variables that differ between ranks. `lifeline` is a pipe that closes when the supervisor
    ends; None for a rank that the test starts itself.
    """
    try:
        if why := why_all_are_cold(env) or _why_the_job_is_cold(job, env):
            raise ColdStart(why)
        from gen_tests.forkserver import prelude

        found = prelude.read(job, env)
        from gen_tests.forkserver import stand_in

        stand_in.hand_over(job, env, found, own_names, lifeline)
    except ColdStart as why_cold:
        start_cold(cold_command(job), env, str(why_cold))
    except Exception as error:
        start_cold(cold_command(job), env, as_our_fault(f"{error!r} before the start"))


def start_cold(words: list[str], env: dict[str, str], why: str) -> NoReturn:
    recorder.record_in(env[variables.FOLDER], variables.rank_in(env) or 0, RankStarted(why))
    processes.execute(words, env)


def cold_command(job: Job) -> list[str]:
    return [*python_command("gen_tests.rank.main", "main(sys.argv[1:])"), job.kind.value, *job.words]


def why_all_are_cold(env: Mapping[str, str]) -> str:
    """Blank if ranks with this environment may be warm."""
    if sys.platform != "linux":
        return "warm starts need Linux"
    if env.get("GEN_TESTS_FORK") == "0":
        return "GEN_TESTS_FORK is 0"
    return "coverage must see the imports" if is_measured(env) else ""


def _why_the_job_is_cold(job: Job, env: Mapping[str, str]) -> str:
    adapter = adapter_for(job.framework)
    if job.nodes > 1:
        return "the ranks are on several hosts"
    if not adapter.may_preload(job):
        return f"{adapter.title} is not forked{'' if job.placement.is_on_cpu else ' on a device'}"
    if not all(os.path.isabs(entry) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry):
        return "PYTHONPATH has a relative entry"  # which is another folder for each test
    return "" if variables.POOL in env else "the test runs outside ctest"
