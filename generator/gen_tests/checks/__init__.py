"""Checks that train your parallel model beside a single-process twin, on every rank. See docs/checks.md."""

from gen_tests.checks.allreduce import CustomAllreduce, check_custom_allreduce
from gen_tests.checks.amp import check_amp
from gen_tests.checks.broadcast import check_broadcast
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.random_streams import check_random
from gen_tests.checks.training import check_clip_grad, check_sequence_parallel, check_training

__all__ = [
    "CustomAllreduce",
    "ModelPair",
    "check_amp",
    "check_broadcast",
    "check_clip_grad",
    "check_custom_allreduce",
    "check_random",
    "check_sequence_parallel",
    "check_training",
]
