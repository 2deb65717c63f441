"""Records PyTorch's calls at the `c10d::` operators, which every call passes, whether Python or C++ has made it.

operators.py   the calls
signatures.py  what an operator's arguments mean
waits.py       who waits for which call, which no operator shows
worlds.py      the worlds and their groups
"""

from __future__ import annotations

import sys

from gen_tests.frameworks.recording import recorder_for

# The innermost of these on the way from the user's line has made the call.
_MAKERS = {
    "torch.distributed.algorithms.ddp_comm_hooks": "DDP's gradient",
    "torch.nn.parallel.distributed": "DDP's",
    "torch.distributed.algorithms.join": "Join's",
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
    recorder = recorder_for(torch, _MAKERS)
    if not recorder:
        return
    from gen_tests.frameworks.torch.recording.operators import Operators
    from gen_tests.frameworks.torch.recording.waits import Waits
    from gen_tests.frameworks.torch.recording.worlds import Worlds

    # Each makes sure of what it needs, and changes nothing yet.
    worlds, waits = Worlds(torch, recorder), Waits(torch, recorder)
    operators = Operators(torch, recorder, worlds, waits)
    operators.install()
    waits.install()
    worlds.install()  # last, since the others record nothing without a world
