"""The two variables of strict mode, and the time that it may add to a test."""

from __future__ import annotations

import os
from collections.abc import Mapping

from gen_tests.base.errors import InputError
from gen_tests.protocol.variables import SEED, STRICT

SECONDS_OF_DELAY = 6


def is_on(env: Mapping[str, str]) -> bool:
    return env.get(STRICT) == "1"


def check(env: Mapping[str, str]) -> None:
    """A misspelt switch must not pass for a strict run."""
    if env.get(STRICT, "") not in ("", "0", "1"):
        raise InputError(f'{STRICT} is "{env[STRICT]}"; set it to 1 for strict mode, or to 0')
    if is_on(env) and env.get(SEED) and seed_in(env) is None:
        raise InputError(f'{SEED} is "{env[SEED]}"; set it to a whole number from 0 up, or unset it')


def seed_in(env: Mapping[str, str]) -> int | None:
    """None outside strict mode."""
    text = env.get(SEED, "").strip()
    return int(text) if is_on(env) and text.isdecimal() and len(text) < 100 else None


def seeded(env: Mapping[str, str], last_seed: int | None = None) -> dict[str, str]:
    """With a seed, if it is strict. Seeds that follow one another hold back different ranks. Raises InputError."""
    check(env)
    if not is_on(env) or seed_in(env) is not None:
        return dict(env)
    return {**env, SEED: str(int.from_bytes(os.urandom(2), "big") if last_seed is None else last_seed + 1)}
