"""A process that was started as a rank has a warm fork take its place, and stays to end as that one does.

To its supervisor it is still the rank, so warm and cold ranks are watched by the same code.
"""

from __future__ import annotations

import faulthandler
import os
import resource
import signal
import socket
from collections.abc import Iterable
from typing import NoReturn

from gen_tests.base import processes
from gen_tests.base.errors import as_our_fault
from gen_tests.forkserver import channel, circumstances, pool_address, sharing
from gen_tests.forkserver.channel import Agreed, Ended, ParentKey, StartRank, Want
from gen_tests.forkserver.cold import ColdStart
from gen_tests.forkserver.prelude import Prelude
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import recorder, variables
from gen_tests.protocol.events import PeakMemory, RankStarted
from gen_tests.protocol.job import Job

_HASH_SEEDS = 2
_SECONDS_FOR_THE_POOL = 1.5
_SECONDS_FOR_A_PARENT = 70


def hand_over(
    job: Job, env: dict[str, str], prelude: Prelude, own_names: Iterable[str], lifeline: int | None
) -> NoReturn:
    """Raises ColdStart, and then no fork has run anything."""
    own_names, rank = set(own_names), variables.rank_in(env) or 0
    parents_env = sharing.parents_env(job, env, own_names)
    framework = adapter_for(job.framework).name  # a blank cell and the default's name mean the same
    is_rank, seed = variables.RANK in env, rank % _HASH_SEEDS
    key = ParentKey(framework, is_rank, prelude.uses_pytest, prelude.blocked_plugins, parents_env, seed)
    order = StartRank(
        arguments=[job.kind.value, *job.words],
        env=env,
        cwd=os.getcwd(),
        prelude=prelude,
        unshared=sorted(sharing.added_by_a_simulated_test(job, env) - own_names),
        known_pid=os.getpid() if lifeline is None else 0,
    )
    if lifeline is None:
        lifeline, _held_until_this_process_ends = os.pipe()
    gate = [int(env[variables.GATE])] if variables.GATE in env else []
    with socket.socket(socket.AF_UNIX) as connection:
        _ask_the_pool(connection, Want(env[variables.POOL], circumstances.of_this_process(), key))
        _ask_the_parent(connection, order, [0, 1, 2, lifeline, *gate])
        status = -signal.SIGKILL  # which is what the rank gets when its reaper dies
        try:
            processes.name_as_ours()
            recorder.record_in(env[variables.FOLDER], rank, RankStarted(why_cold=""))
            ended, _ = channel.receive(connection, Ended)
            status = ended.status
            if status == -signal.SIGKILL:
                recorder.record_in(env[variables.FOLDER], rank, PeakMemory(ended.peak_bytes))
        finally:
            _end_with(status)  # whatever has happened, the rank must not start a second time


def _ask_the_pool(connection: socket.socket, want: Want) -> None:
    try:
        connection.settimeout(_SECONDS_FOR_THE_POOL)
        connection.connect(pool_address.of(want.secret))
        if not channel.peer_is_this_user(connection):
            raise ColdStart("the pool of warm parents is another user's")
        channel.send(connection, want)
        channel.receive(connection, Agreed)
    except OSError:
        raise ColdStart("the pool of warm parents did not answer") from None


def _ask_the_parent(connection: socket.socket, order: StartRank, descriptors: list[int]) -> None:
    try:
        connection.settimeout(_SECONDS_FOR_A_PARENT)
        channel.receive(connection, Agreed)
        connection.settimeout(None)
        channel.send(connection, order, descriptors)
        channel.receive(connection, Agreed)
    except OSError:
        raise ColdStart(as_our_fault("its warm parent died before it could fork")) from None


def _end_with(status: int) -> NoReturn:
    if status < 0:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status & 0xFF)
