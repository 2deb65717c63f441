"""global_scatter and global_gather, which take rows to a mixture's experts and back. The CPU's only raise.

The counts are by rank, then by expert. Rows that are at home lie in that order, and at the experts in the other.
"""

from typing import Any

import numpy as np
import paddle

from gen_tests.frameworks.paddle.cpu.refusing import for_plain_tensors


def exchange(rows: Any, sent: Any, received: Any, group: Any) -> Any:
    out = paddle.empty([int(received.sum()), *rows.shape[1:]], rows.dtype)
    group.process_group.all_to_all_single(out, rows.contiguous(), received.sum(1).tolist(), sent.sum(1).tolist(), True)
    return out


def by_expert(counts: Any) -> Any:
    """The positions of rows that lie by rank, in the order of their experts."""
    experts = np.repeat(np.tile(np.arange(counts.shape[1]), counts.shape[0]), counts.ravel())
    return np.argsort(experts, kind="stable")


def move(rows: Any, to_experts: bool, own: Any, arriving: Any, group: Any) -> Any:
    if to_experts:
        return exchange(rows, own, arriving, group)[paddle.to_tensor(by_expert(arriving))]
    return exchange(rows[paddle.to_tensor(np.argsort(by_expert(arriving)))], arriving, own, group)


class Move(paddle.autograd.PyLayer):  # type: ignore[misc]
    """A gradient goes back the way that its row came."""

    @staticmethod
    def forward(ctx: Any, rows: Any, to_experts: bool, own: Any, arriving: Any, group: Any) -> Any:
        ctx.way_back = (not to_experts, own, arriving, group)
        return move(rows, to_experts, own, arriving, group)

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        return move(gradient, *ctx.way_back)


def kernel(to_experts: bool) -> Any:
    def run(rows: Any, local_count: Any, global_count: Any, *attributes: Any) -> Any:
        group = paddle.distributed.get_group(attributes[attributes.index("ring_id") + 1])
        own, arriving = (count.numpy().reshape(group.nranks, -1) for count in (local_count, global_count))
        return Move.apply(rows, to_experts, own, arriving, group)

    return for_plain_tensors(run, "global_scatter" if to_experts else "global_gather")


def install() -> None:
    paddle._legacy_C_ops.global_scatter = kernel(to_experts=True)
    paddle._legacy_C_ops.global_gather = kernel(to_experts=False)
