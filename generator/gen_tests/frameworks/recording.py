"""What the frameworks' recorders have in common: their link to the runner."""

from __future__ import annotations

import os
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING

from gen_tests.calls import SWITCH_VARIABLE
from gen_tests.protocol import current, recorder, strictness, variables

if TYPE_CHECKING:
    from gen_tests.calls.callers import Callers
    from gen_tests.calls.membership import Runner


def link(framework: ModuleType, makers: Mapping[str, str]) -> tuple[Callers, Runner] | None:
    """What a recorder needs. None if the check is off, or the system cannot keep a record."""
    if os.name != "posix" or os.environ.get(SWITCH_VARIABLE) == "0":
        if strictness.is_on(os.environ):
            recorder.note("without the check of calls, strict mode only holds ranks back at the start of a case")
        return None
    from gen_tests.calls.callers import Callers
    from gen_tests.calls.membership import Runner

    runner = Runner(lambda: current.body, _job_of, recorder.has_failed, recorder.unjudged, recorder.note)
    return Callers(framework.__file__ or "", makers), runner


def _job_of(rank: int) -> str:
    is_that_rank = os.environ.get(variables.RANK) == str(rank) and recorder.is_rank_process()
    return os.environ.get(variables.FOLDER, "") if is_that_rank else ""
