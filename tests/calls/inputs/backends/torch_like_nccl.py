"""Makes gloo return from its calls as NCCL does. The data still moves, so a correct test passes.

- A synchronous call blocks inside its operator, and returns no Work.
- A group's first collective call blocks there too, as when NCCL makes its communicator.
- In a batch, sends and receives start at its end and return no Work. One Work stands for them all.
- Tags are ignored, and nobody notices that a peer has left.
"""

import functools
import time
import warnings

import torch
import torch.distributed as dist

from gen_tests.frameworks.torch.recording.hooks import hidden_from_the_compiler

Backend = torch._C._distributed_c10d.Backend
NO_WORK = dist.Work.boxed(None)
# A group has one gloo for the CPU and for CUDA, so that key leads to it past our kernels for the CPU.
SAME_GLOO = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
library = torch.library.Library("c10d", "IMPL")
connected, batch = set(), None


def wait_for(work):
    try:
        dist.Work.wait.__wrapped__(work)
    except RuntimeError as error:
        if "by peer" not in str(error):
            raise
        time.sleep(600)


def collective(stock, names, args):
    given = dict(zip(names, args, strict=False))
    result = stock(*args)
    group, is_async = dist.ProcessGroup.unbox(given["process_group"]).group_name, given.get("async_op", True)
    if is_async and group in connected:
        return result
    connected.add(group)
    wait_for(dist.Work.unbox(result[1] if isinstance(result, tuple) else result))
    if is_async:
        return result
    return (result[0], NO_WORK) if isinstance(result, tuple) else NO_WORK


def message(stock, names, args):
    start = functools.partial(stock, *args[: names.index("tag")], 0)
    if batch is None:
        return start()
    batch.append(start)
    return NO_WORK


class WholeBatch:
    def __init__(self, works):
        self.works = works

    def wait(self):
        while self.works:
            wait_for(self.works.pop())


def start_batch(group, device):
    global batch
    batch = []


def end_batch(group, device):
    global batch
    starts, batch = batch, None
    return WholeBatch([dist.Work.unbox(start()) for start in starts])


def kernel_of(kind, stock, names):
    return hidden_from_the_compiler(torch, lambda *args: kind(stock, names, args))


def below_the_recorder(wrapper, replacement):
    (cell,) = (cell for cell in wrapper.__closure__ if cell.cell_contents is wrapper.__wrapped__)
    cell.cell_contents = replacement


for full_name in torch._C._dispatch_get_all_op_names():
    if full_name.startswith("c10d::"):
        operator = getattr(torch.ops.c10d, full_name.removeprefix("c10d::")).default
        names = [argument.name for argument in operator._schema.arguments]
        if kind := (collective if "async_op" in names else message if "tag" in names else None):
            kernel = kernel_of(kind, functools.partial(operator.redispatch, SAME_GLOO), names)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                library.impl(operator, kernel, "CPU", allow_override=True)
below_the_recorder(dist.ProcessGroup._start_coalescing, start_batch)
below_the_recorder(dist.ProcessGroup._end_coalescing, end_batch)
Backend.supports_coalescing = True
Backend.name = lambda backend: "nccl-lazy"
