"""How the ranks are divided."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple


@dataclass(frozen=True)
class Degrees:
    dp: int = 1
    mp: int = 1
    pp: int = 1
    sharding: int = 1

    @property
    def replicas(self) -> int:
        """The copies of the model that each take a share of the batch."""
        return self.dp * self.sharding


class Position(NamedTuple):
    """Where one rank stands among the degrees."""

    stage: int
    replica: int
    mp_rank: int


def checked_degrees(given: Mapping[str, int], ranks: int, needs_mp: bool = False) -> Degrees:
    """Refuse degrees that do not fit the ranks. Talks to no other rank: fleet would hang, or quietly change dp."""
    known = [field.name for field in fields(Degrees)]
    for name, degree in given.items():
        if name not in known:
            raise TypeError(f"unknown keyword {name!r}; the degrees are {', '.join(known)}")
        if not isinstance(degree, int) or degree < 1:
            raise ValueError(f"{name}={degree!r} is not a degree; write a whole number, 1 or more")
    needed = math.prod(given.values())
    if needed == 1:
        raise ValueError("every degree is 1, so nothing would run in parallel; pass one, such as mp=2")
    if needed != ranks:
        product = " x ".join(f"{name}={degree}" for name, degree in given.items())
        raise ValueError(
            f"{product} needs {needed} ranks, but this test has {ranks}; change the degrees, "
            f"or start it with ranks={needed} in its row or `python -m gen_tests launch -n {needed}`"
        )
    degrees = Degrees(**given)
    if needs_mp and degrees.mp == 1:
        raise ValueError("this check compares tensor-parallel ranks; pass mp=2 or more")
    return degrees
