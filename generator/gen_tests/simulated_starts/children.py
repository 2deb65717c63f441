"""The simulation reaches each process that a test starts. A rank among them runs its script as our ranks do."""

from __future__ import annotations

import functools
import inspect
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from gen_tests.base.installation import HOOK_FOLDER, python_command
from gen_tests.frameworks.simulator import Simulator
from gen_tests.own_ranks import seats
from gen_tests.protocol import current, variables
from gen_tests.protocol.events import OwnRankStarted

# What a child needs of ours, though the test gives it an environment of its own making.
_CARRIED_PREFIXES = ("GEN_TESTS_", variables.PRIVATE_PREFIX, "OMP_NUM_", "MKL_NUM_", "OPENBLAS_NUM_", "GLOO_SOCKET_")
_CARRIED = ("TMPDIR", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")
_STREAMS = {1: "stdout", 2: "stderr"}


def watch_popen(simulator: Simulator) -> None:
    start = subprocess.Popen.__init__
    signature = inspect.signature(start)

    @functools.wraps(start)
    def start_watched(process: subprocess.Popen[Any], *args: Any, **kwargs: Any) -> None:
        if sys._getframe(1).f_globals.get("__name__", "").startswith("gen_tests."):
            return start(process, *args, **kwargs)
        options = signature.bind(process, *args, **kwargs).arguments
        del options["self"]
        env = options["env"] = _with_ours(options.get("env"))
        own = simulator.own_rank_in(env)
        if not own or simulator.own_rank_in(current.env_at_start) or "python" not in str(options["args"]):
            return start(process, **options)
        command = options["args"]
        script = _script_and_arguments(options)
        folder = seats.claim(own.address, own.world_size, own.rank)
        options["env"] = variables.inherited(env, variables.FOR_AN_OWN_RANK) | {
            variables.FOLDER: folder,
            variables.RANK: str(own.rank),
            variables.WORLD_SIZE: str(own.world_size),
            variables.OWN_RANK: f"{own.rank} {own.world_size}",
        }
        if script:
            main = python_command("gen_tests.simulated_starts.rank", "main(sys.argv[1:])")
            options["args"] = [*main, *script]
        streams = [_STREAMS[descriptor] for descriptor in seats.streams_to_take()]
        with seats.open_log(folder, own.rank) as log:
            options |= {stream: log for stream in streams if options.get(stream) is None}
            start(process, **options)
        process.args = command
        name = os.path.basename(script[0]) if script else ""
        seats.announce(OwnRankStarted(folder, name, own.world_size, own.rank, process.pid))

    subprocess.Popen.__init__ = start_watched  # type: ignore[method-assign, assignment]


def _with_ours(given: Mapping[Any, Any] | None) -> dict[str, str]:
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in (os.environ if given is None else given).items()}
    if variables.PACKAGES not in env:
        ours = [name for name in current.env_at_start if name.startswith(_CARRIED_PREFIXES) or name in _CARRIED]
        env = {name: current.env_at_start[name] for name in ours} | env
    entries = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if HOOK_FOLDER not in entries:
        env["PYTHONPATH"] = os.pathsep.join([HOOK_FOLDER, *entries])
    return env


def _script_and_arguments(options: dict[str, Any]) -> list[str]:
    """Empty unless the command is this very Python with a script, which can then run as our ranks' scripts do."""
    if options.get("shell") or options.get("executable") or not isinstance(options["args"], list | tuple):
        return []
    program, *words = map(os.fsdecode, options["args"])
    words = words[1:] if words[:1] == ["-u"] else words
    python = shutil.which(program, path=options["env"].get("PATH", os.defpath))
    if not python or not words or os.path.dirname(python) != os.path.dirname(sys.executable):
        return []
    script = os.path.abspath(os.path.join(options.get("cwd") or ".", words[0]))
    return [script, *words[1:]] if os.path.samefile(python, sys.executable) and os.path.isfile(script) else []
