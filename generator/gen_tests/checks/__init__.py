"""Checks that train your parallel model beside a single-process twin, on every rank. See docs/checks.md."""

import importlib.util
from typing import TYPE_CHECKING, Any

from gen_tests.checks.amp import check_amp
from gen_tests.checks.checkpoint import check_checkpoint
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.training import check_clip_grad, check_sequence_parallel, check_training

if TYPE_CHECKING:
    from gen_tests.checks.allreduce import CustomAllreduce, check_custom_allreduce
    from gen_tests.checks.broadcast import check_broadcast
    from gen_tests.checks.random_streams import check_random

__all__ = [
    "CustomAllreduce",
    "ModelPair",
    "check_amp",
    "check_broadcast",
    "check_checkpoint",
    "check_clip_grad",
    "check_custom_allreduce",
    "check_random",
    "check_sequence_parallel",
    "check_training",
]

# These import Paddle, so each is loaded when it is first asked for.
_FOR_PADDLE_ONLY = {
    "CustomAllreduce": "gen_tests.checks.allreduce.custom",
    "check_custom_allreduce": "gen_tests.checks.allreduce.check",
    "check_broadcast": "gen_tests.checks.broadcast",
    "check_random": "gen_tests.checks.random_streams",
}
if not importlib.util.find_spec("paddle"):
    __all__ = [name for name in __all__ if name not in _FOR_PADDLE_ONLY]  # `import *` asks for each.


def __getattr__(name: str) -> Any:
    if name not in _FOR_PADDLE_ONLY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_FOR_PADDLE_ONLY[name]), name)
