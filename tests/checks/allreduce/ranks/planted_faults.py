"""Run the check on classes that are wrong, or unusual, and write each rank's verdicts to FOLDER/RANK.json."""

import json
import sys
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import paddle
import paddle.distributed as dist

from gen_tests.checks.allreduce import CustomAllreduce, check_custom_allreduce

dist.init_parallel_env()
RANK = dist.get_rank()


class Small(CustomAllreduce):
    """Right. Declining the large shapes keeps the classes below quick."""

    def should_custom_ar(self, tensor):
        return tensor.size < 100_000


class NoBarrier(Small):
    def __init__(self, group):
        super().__init__(group)
        self._peers.barrier = lambda call: None


class NoBarrierBeforeGather(Small):
    def _make_plan(self, dtype, size):
        plan = super()._make_plan(dtype, size)._replace(is_scattered=False)
        self._plans.clear()
        return plan


class NoBarrierBeforeReuse(Small):
    """Right in any single call: only a rank that runs ahead overwrites what its peer still reads."""

    def should_custom_ar(self, tensor):
        return tensor.size < 60_000  # one piece, so that a single call reuses nothing

    def _reduce_piece(self, *args):
        self._bank = 0
        super()._reduce_piece(*args)


class WrongLastChunk(Small):
    def custom_all_reduce(self, tensor):
        whole_chunks = tensor.size // 1024 * 1024
        super().custom_all_reduce(tensor.flatten()[:whole_chunks] if whole_chunks else tensor)


class RankZeroOnly(Small):
    def custom_all_reduce(self, tensor):
        super().custom_all_reduce(tensor if RANK == 0 else tensor.clone())


class DoublesItsOwnInput(Small):
    """Passes any test that gives every rank the same data."""

    def custom_all_reduce(self, tensor):
        return (tensor.astype("float32") * 2).astype(tensor.dtype)


class Truncates(Small):
    def custom_all_reduce(self, tensor):
        if tensor.dtype != paddle.bfloat16:
            return super().custom_all_reduce(tensor)
        wide = super().custom_all_reduce(tensor.astype("float32")).numpy()
        return paddle.to_tensor((wide.view(np.uint32) >> 16).astype(np.uint16))


class LastBitDiffers(Small):
    def custom_all_reduce(self, tensor):
        before = tensor.numpy()
        after = super().custom_all_reduce(tensor).numpy()
        if RANK == 1 and after.dtype == np.float32:
            cancelled = np.abs(after) < np.abs(before) / 8  # Where one unit in the last place is within rounding.
            after[cancelled] = np.nextafter(after[cancelled], np.float32(0))
        return paddle.to_tensor(after)


class GivesNaN(Small):
    def custom_all_reduce(self, tensor):
        return paddle.full_like(tensor, float("nan"))


class ReturnsFloat32(Small):
    def custom_all_reduce(self, tensor):
        return super().custom_all_reduce(tensor.astype("float32"))


class ReturnsTrue(Small):
    def custom_all_reduce(self, tensor):
        return True


class DeclinesOnOneRank(Small):
    def should_custom_ar(self, tensor):
        return RANK == 0


class DeclinesEverything(Small):
    def should_custom_ar(self, tensor):
        return False


class OutOfPlace(Small):
    def custom_all_reduce(self, tensor):
        return super().custom_all_reduce(tensor.clone())


class ReturnsNone(Small):
    def custom_all_reduce(self, tensor):
        super().custom_all_reduce(tensor)


class OnlyLarge(Small):
    def should_custom_ar(self, tensor):
        return tensor.shape == [128, 4096] and tensor.dtype == paddle.float32


def verdict(implementation):
    try:
        check_custom_allreduce(implementation)
    except AssertionError as error:
        return f"failed: {error}"
    except unittest.SkipTest as error:
        return f"skipped: {error}"
    return "passed"


verdicts = {implementation.__name__: verdict(implementation) for implementation in Small.__subclasses__()}
with mock.patch.object(dist, "all_reduce"):
    verdicts["library does nothing"] = verdict(Small)
Path(sys.argv[1], f"{RANK}.json").write_text(json.dumps(verdicts))
