"""Kernels for a classifier whose classes are dealt out to the ranks. Names and arguments are Paddle's."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle.distributed import get_group

from gen_tests.frameworks.paddle.cpu.kernels import SplitCrossEntropy, for_cpu_tensors
from gen_tests.frameworks.paddle.cpu.refusing import any_is_distributed, for_plain_tensors, lack

_NO_LABEL_IS_IGNORED = -100
_CPU_CLIP = 64


def runs_of_classes(own_count: int, ring_id: int, nranks: int) -> list[range]:
    """Each rank's classes. Ranks need not have as many as one another."""
    counts = [paddle.to_tensor([own_count])]
    if nranks > 1:
        paddle.distributed.all_gather(counts, counts.pop(), get_group(ring_id))
    bounds = itertools.accumulate((count.item() for count in counts), initial=0)
    return [range(start, stop) for start, stop in itertools.pairwise(bounds)]


@for_plain_tensors
def margin_cross_entropy(
    cosines: Any, label: Any, return_softmax: bool, ring_id: int, rank: int, nranks: int, *margins_and_scale: float
) -> Any:
    """The CPU's only raises."""
    factor, angle, offset, scale = margins_and_scale
    runs = runs_of_classes(cosines.shape[-1], ring_id, nranks)
    is_target = label.astype("int64") == paddle.arange(runs[rank].start, runs[rank].stop)
    # The other classes stay out of acos, whose slope at 1 is infinite.
    angles = paddle.acos(paddle.where(is_target, cosines, paddle.zeros_like(cosines)))
    logits = scale * paddle.where(is_target, paddle.cos(factor * angles + angle) - offset, cosines)
    group = get_group(ring_id) if nranks > 1 else None
    return SplitCrossEntropy.apply(logits, label, _NO_LABEL_IS_IGNORED, group, runs[rank], runs[-1].stop)


@for_plain_tensors
def class_center_sample(
    label: Any, num_classes: int, num_samples: int, ring_id: int, rank: int, nranks: int, *seed: object
) -> tuple[Any, Any]:
    """The CPU's ignores the other ranks. Each rank keeps its classes that occur, then others up to `num_samples`."""
    labels, runs = label.numpy(), runs_of_classes(int(num_classes), ring_id, nranks)
    occurring = [np.intersect1d(labels, run) for run in runs]
    starts = np.cumsum([0, *(max(len(classes), num_samples) for classes in occurring)])
    new_labels = np.concatenate([starts[each] + np.arange(len(occurring[each])) for each in range(nranks)])
    remapped = new_labels[np.searchsorted(np.concatenate(occurring), labels)]
    kept, shuffled = occurring[rank] - runs[rank].start, paddle.randperm(int(num_classes)).numpy()
    sampled = np.concatenate([kept, shuffled[~np.isin(shuffled, kept)]])[: max(len(kept), num_samples)]
    return paddle.to_tensor(remapped, label.dtype), paddle.to_tensor(sampled, label.dtype)


def is_clipped(loss: Any) -> bool:
    """Going by this rank's part, so that asking sends no message."""
    if not loss._is_initialized():
        return False
    return bool(((loss._local_value() if loss.is_dist() else loss) >= _CPU_CLIP).any())


def without_clipping(stock: Callable[..., Any]) -> Callable[..., Any]:
    """The CPU's softmax raises every logit to 64 below the largest, and a GPU's does not. Margins go past that."""

    def cross_entropy(
        logits: Any, label: Any, soft_label: bool, use_softmax: bool, stable: bool, ignore_index: int, axis: int
    ) -> Any:
        may_clip, is_distributed = use_softmax and not soft_label and logits.size, any_is_distributed((logits, label))
        is_plain = may_clip and axis in (-1, logits.ndim - 1) and not is_distributed
        if is_plain and logits.max() - logits.min() > _CPU_CLIP:
            classes = logits.shape[-1]
            return SplitCrossEntropy.apply(logits, label, ignore_index, None, range(classes), classes)
        softmax, loss = stock(logits, label, soft_label, use_softmax, stable, ignore_index, axis)
        if may_clip and not is_plain and is_clipped(loss):
            where = "of distributed tensors" if is_distributed else "along another axis than the last"
            raise lack(f"a cross entropy {where} with logits that are more than {_CPU_CLIP} apart")
        return softmax, loss

    return for_cpu_tensors(cross_entropy, stock)


def install() -> None:
    paddle._C_ops.cross_entropy_with_softmax = without_clipping(paddle._C_ops.cross_entropy_with_softmax)
    for kernel in (margin_cross_entropy, class_center_sample):
        setattr(paddle._C_ops, kernel.__name__, for_cpu_tensors(kernel, getattr(paddle._C_ops, kernel.__name__)))
