"""What changes the configured timeouts when tests run: `ctest --timeout`, and GEN_TESTS_TIMEOUT_SCALE."""

from __future__ import annotations

import math
from collections.abc import Mapping

from gen_tests.base.errors import InputError
from gen_tests.base.frozen import dataclass
from gen_tests.protocol.variables import TIMEOUTS

SCALE_VARIABLE = "GEN_TESTS_TIMEOUT_SCALE"
_SCALES = (0.01, 1000)


@dataclass(frozen=True)
class Timeouts:
    scale: float = 1
    default: float = 0  # for the tests that have none of their own; 0 leaves them as configured

    @classmethod
    def of(cls, env: Mapping[str, str]) -> Timeouts:
        if TIMEOUTS in env:
            return cls(*map(float, env[TIMEOUTS].split()))
        return cls(scale_in(env))

    def as_variable(self) -> str:
        return f"{self.scale!r} {self.default!r}"

    def apply(self, seconds: float, is_default: bool = False) -> float:
        if is_default and self.default:
            seconds = self.default
        return round(seconds * self.scale, 3)


def scale_in(env: Mapping[str, str]) -> float:
    text = env.get(SCALE_VARIABLE, "").strip() or "1"
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not _SCALES[0] <= scale <= _SCALES[1]:
        raise InputError(f'{SCALE_VARIABLE} is "{text}"; set it to a number from 0.01 to 1000, such as 2.5')
    return scale
