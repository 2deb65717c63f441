"""send and recv that can overlap, as a pipeline needs them to.

gloo's block even when asked not to, so two ranks that both send first wait for ever. It also matches messages by
a count of the whole group's calls, which goes wrong as soon as a third rank sits one out. So each direction of each
pair gets a two-rank gloo group of its own, and a thread that serves it in order.
"""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import paddle

from gen_tests.frameworks.paddle.cpu.memory import memory, part, write
from gen_tests.frameworks.paddle.cpu.refusing import for_plain_tensors
from gen_tests.frameworks.paddle.cpu.rendezvous import origins


@functools.cache
def channels(group: Any, peer: int) -> dict[bool, tuple[Any, ThreadPoolExecutor]]:
    """The group and thread for sending (True) and receiving (False). Like NCCL, waits for the peer's first call."""
    store, group_id = origins[group]
    made = {}
    for source, target in sorted([(group.rank(), peer), (peer, group.rank())]):
        is_send = source == group.rank()
        pair_id = 1 << 30 | group_id << 16 | source << 8 | target  # Far above the ids that Paddle hands out.
        pair = paddle.base.core.ProcessGroupGloo.create(store, 0 if is_send else 1, 2, pair_id)
        made[is_send] = pair, ThreadPoolExecutor(1, thread_name_prefix="gen_tests")
    return made


class Transfer:
    """One message, with the methods of Paddle's task."""

    done: Future[None]

    def __init__(self, group: Any, peer: int, is_send: bool, data: Any) -> None:
        if peer == group.rank() or not 0 <= peer < group.size():
            raise ValueError(f"rank {group.rank()} of {group.size()} has no peer {peer}")
        self.group, self.peer, self.is_send, self.data = group, peer, is_send, data
        self.buffer = paddle.to_tensor(data)

    def start(self) -> None:
        pair, thread = channels(self.group, self.peer)[self.is_send]
        self.done = thread.submit(self.run, pair)

    def run(self, pair: Any) -> None:
        if self.is_send:
            paddle.base.core.ProcessGroup.send(pair, self.buffer, 1, True)
        else:
            paddle.base.core.ProcessGroup.recv(pair, self.buffer, 0, True)
            write(self.data, memory(self.buffer))

    def wait(self, timeout: object = None) -> bool:
        self.done.result()
        return True

    def synchronize(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return self.done.done()


batches: dict[Any, list[Transfer]] = {}


def start_batch(group: Any) -> None:
    batches[group] = []


def end_batch(group: Any, tasks: object = None) -> None:
    batch = batches.pop(group)
    for transfer in sorted(batch, key=lambda each: each.peer):  # One order for all, or a ring cannot connect.
        transfer.start()
    for transfer in batch:
        transfer.wait()


def methods(is_send: bool) -> tuple[Callable[..., Transfer], Callable[..., Transfer]]:
    def partial(group: Any, tensor: Any, peer: int, parts: int, index: int, sync_op: bool = True) -> Transfer:
        transfer = Transfer(group, peer, is_send, part(tensor.contiguous() if is_send else tensor, parts, index))
        if group in batches:
            batches[group].append(transfer)
        else:
            transfer.start()
            if sync_op:
                transfer.wait()
        return transfer

    def whole(group: Any, tensor: Any, peer: int, sync_op: bool = True) -> Transfer:
        return partial(group, tensor, peer, 1, 0, sync_op)

    name = "send" if is_send else "recv"
    return for_plain_tensors(whole, name), for_plain_tensors(partial, name)


def install() -> None:
    gloo = paddle.base.core.ProcessGroupGloo
    gloo.send, gloo.send_partial = methods(is_send=True)
    gloo.recv, gloo.recv_partial = methods(is_send=False)
    gloo._start_coalescing, gloo._end_coalescing = start_batch, end_batch
