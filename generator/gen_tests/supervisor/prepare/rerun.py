"""The command with which a user runs one test again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping

from gen_tests.frameworks.registry import BUILT_IN
from gen_tests.protocol import strictness, variables

# A failure may well not come back without these.
_SETTINGS = ("GEN_TESTS_DEVICE", "GEN_TESTS_CHECK_CALLS", "GEN_TESTS_CPU_PATCHES", "GEN_TESTS_TIMEOUT_SCALE")


def command(build: str, test_id: str, env: Mapping[str, str]) -> str:
    """For a POSIX shell. `env` is the test's."""
    names = [*_SETTINGS, *(name for adapter in BUILT_IN for name in adapter.switches)]
    settings = [f"{name}={shlex.quote(os.environ[name])}" for name in names if os.environ.get(name)]
    if (seed := strictness.seed_in(env)) is not None:
        settings += [f"{variables.STRICT}=1", f"{variables.SEED}={seed}"]
    place = [] if variables.BUILD_IS_DEFAULT in os.environ else ["--build", build]
    return " ".join([*settings, shlex.join(["gen-tests", "run", test_id, *place])])
