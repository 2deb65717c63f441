"""Check a class that replaces `paddle.distributed.all_reduce`."""

import hashlib
import itertools
import random
import time
import unittest
from collections.abc import Callable
from typing import Any, NamedTuple

import paddle
import paddle.distributed as dist

from gen_tests.checks.allreduce.samples import DTYPES, Sample, Trial, describe_difference, values_of
from gen_tests.checks.frameworks.paddle.tensors import from_all_ranks

ENGINE_SHAPES = ((1, 2048), (2, 4096), (20, 4096), (128, 4096), (256, 4096), (256, 8192))
# Fewer values than ranks, and sizes that no number of ranks or power-of-two block divides. Those with 8 in them
# are multiples of 16 bytes, which GPU kernels insist on. All have two dimensions or more, as FastDeploy's must.
_AWKWARD_SHAPES = ((1, 1), (1, 8), (3, 7), (13, 8), (5, 8, 3), (1, 4099), (1031, 8), (257, 1021), (32771, 8))

_BURST_CALLS = 240
_BURST_MAX_VALUES = 300_000
# Each rank in turn is late by this much, every few calls: far longer than its peers need for a call.
_DELAY_SECONDS = 0.003
_CALLS_PER_DELAY = 3


def check_custom_allreduce(implementation: Callable[[Any], Any], group: Any = None) -> None:
    """Check `implementation(group)`, which has `should_custom_ar(tensor)` and `custom_all_reduce(tensor)`.

    Every rank of `group` (default: all ranks) calls this. A wrong result raises the same AssertionError on all of
    them. If there is nothing to check, it raises unittest.SkipTest.
    """
    if dist.get_world_size() < 2:
        raise unittest.SkipTest("an all-reduce needs 2 ranks, has 1")
    if not dist.is_initialized():
        dist.init_parallel_env()
    group = dist.get_group() if group is None else group
    if dist.get_rank() not in group.ranks:
        raise ValueError(f"rank {dist.get_rank()} is not in the group; call the check on its members only")
    if group.nranks < 2:
        raise unittest.SkipTest("an all-reduce needs 2 ranks, the group has 1")

    name = getattr(implementation, "__name__", repr(implementation))
    trial = _Trial(name, implementation(group), group)
    offered = [Trial(dtype, shape) for shape in _AWKWARD_SHAPES + ENGINE_SHAPES for dtype in DTYPES]
    accepted = [case for case in offered if trial.accepts(case)]
    if not accepted:
        raise unittest.SkipTest(f"{name} declined all {len(offered)} tensors on {group.nranks} ranks")
    for case in accepted:
        trial.check_one_call(case)
    calls = trial.check_calls_out_of_step(accepted)
    if group.rank == 0:
        declined = ", ".join(str(case) for case in offered if case not in accepted) or "none"
        print(f"{name} on ranks {group.ranks}: {len(accepted)} tensors and {calls} calls out of step are right")
        print(f"{name} declined: {declined}")


class _Trial:
    """One instance under test. Verdicts are shared, so that no rank goes on to wait for one that has stopped."""

    def __init__(self, name: str, reducer: Any, group: Any) -> None:
        self._name = name
        self._reducer = reducer
        self._group = group
        self._seeds = itertools.count()

    def accepts(self, case: Trial) -> bool:
        answers = self._gather(bool(self._reducer.should_custom_ar(paddle.empty(case.shape, case.dtype))))
        if len(set(answers.values())) > 1:
            raise AssertionError(f"{self._name}, {case}: should_custom_ar differs between the ranks: {answers}")
        return all(answers.values())

    def check_one_call(self, case: Trial) -> None:
        sample = self._new_sample(case)
        result = self._reduce(sample.new_tensor())
        self._judge([(str(case), sample, result)])
        library = sample.new_tensor()
        dist.all_reduce(library, group=self._group)
        # Both may be off by the rounding, in opposite directions.
        difference = describe_difference(values_of(result), values_of(library), 2 * sample.rounding)
        for rank, theirs in self._gather(difference).items():
            if theirs:
                raise AssertionError(
                    f"{self._name}, {case}: rank {rank} matches the float64 sum, "
                    f"but differs from paddle.distributed.all_reduce in {theirs}"
                )

    def check_calls_out_of_step(self, accepted: list[Trial]) -> int:
        """Nothing but the class itself synchronises these calls: inputs are made before, and results read after."""
        small = [case for case in accepted if case.size <= _BURST_MAX_VALUES]
        cases = small or [min(accepted, key=lambda case: case.size)]
        # All of them are in memory at once, so a class that takes only large tensors gets one turn for each rank.
        calls = _BURST_CALLS if small else _CALLS_PER_DELAY * self._group.nranks
        order = random.Random(0).choices(cases, k=calls)
        samples = [self._new_sample(case) for case in order]
        tensors = [sample.new_tensor() for sample in samples]
        dist.barrier(self._group)
        results = []
        for call, tensor in enumerate(tensors):
            if call % (_CALLS_PER_DELAY * self._group.nranks) == _CALLS_PER_DELAY * self._group.rank:
                time.sleep(_DELAY_SECONDS)
            results.append(self._reduce(tensor))
        titles = [f"{case}, call {call + 1} of {calls} with ranks out of step" for call, case in enumerate(order)]
        self._judge(list(zip(titles, samples, results, strict=True)))
        return calls

    def _new_sample(self, case: Trial) -> Sample:
        return Sample(case, next(self._seeds), self._group.rank, self._group.nranks)

    def _reduce(self, tensor: Any) -> Any:
        # FastDeploy's later versions return a new tensor and leave their argument alone.
        returned = self._reducer.custom_all_reduce(tensor)
        return tensor if returned is None else returned

    def _judge(self, calls: list[tuple[str, Sample, Any]]) -> None:
        verdicts = self._gather([_verdict(sample, result) for _, sample, result in calls])
        for call, (title, _, _) in enumerate(calls):
            faults = [
                f"\n  rank {rank} {theirs[call].fault}" for rank, theirs in verdicts.items() if theirs[call].fault
            ]
            if faults:
                raise AssertionError(f"{self._name}, {title}:{''.join(faults)}")
            first, *others = verdicts
            if unlike := [rank for rank in others if verdicts[rank][call].digest != verdicts[first][call].digest]:
                raise AssertionError(
                    f"{self._name}, {title}: every rank is within rounding of the sum, but ranks {unlike} "
                    f"do not agree bit for bit with rank {first}"
                )

    def _gather(self, value: Any) -> dict[int, Any]:
        return dict(zip(self._group.ranks, from_all_ranks(value, self._group), strict=True))


class _Verdict(NamedTuple):
    fault: str | None
    digest: bytes = b""


def _verdict(sample: Sample, result: Any) -> _Verdict:
    if not isinstance(result, paddle.Tensor):
        return _Verdict(f"returned {result!r}, which is neither a tensor nor None")
    got = Trial(str(result.dtype).removeprefix("paddle."), tuple(result.shape))
    if got != sample.case:
        return _Verdict(f"returned a tensor of {got}")
    if difference := describe_difference(values_of(result), sample.exact, sample.rounding):
        return _Verdict(f"differs from the float64 sum in {difference}")
    return _Verdict(None, hashlib.sha256(result.numpy()).digest())
