"""Records PyTorch's calls at the `c10d::` operators, which every call passes, whether Python or C++ has made it.

operators.py   the calls
signatures.py  what an operator's arguments mean
waits.py       who waits for which call, which no operator shows
worlds.py      the worlds and their groups
strict/        what strict mode adds
"""

from __future__ import annotations

import os
import sys

from gen_tests.frameworks.recording import link
from gen_tests.protocol import strictness

# The innermost of these on the way from the user's line has made the call.
_MAKERS = {
    "torch.distributed.algorithms.ddp_comm_hooks": "DDP's gradient",
    "torch.nn.parallel.distributed": "DDP's",
    "torch.distributed.algorithms.join": "Join's",
    "torch.distributed._shard": "ShardedTensor's",
    "torch.distributed.fsdp": "FSDP's",
    "torch.distributed.tensor": "DTensor's",
    "torch.distributed.pipelining": "the pipeline's",
    "torch.distributed.checkpoint": "the checkpoint's",
    "torch.distributed.optim": "the optimizer's",
    "torch.distributed.device_mesh": "the device mesh's",
    "torch.nn.modules._functions": "SyncBatchNorm's",
    "torch._inductor": "compiled code's",
    "<eval_with_key": "compiled code's",
}


def install() -> None:
    """Safe before a fork: it opens nothing, and does not ask which rank this is."""
    torch = sys.modules["torch"]
    linked = link(torch, _MAKERS)
    if not linked:
        return
    from gen_tests.calls.recorder import Recorder
    from gen_tests.frameworks.torch.recording.operators import Operators
    from gen_tests.frameworks.torch.recording.waits import Waits

    if strictness.is_on(os.environ):
        from gen_tests.frameworks.torch.recording import strict

        strict.install(torch, *linked)
    else:
        recorder = Recorder(*linked)
        Operators(torch, recorder, Waits(torch, recorder)).install()
