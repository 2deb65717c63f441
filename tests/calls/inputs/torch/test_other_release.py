"""A PyTorch that lacks something which the recorder needs."""

import subprocess
import sys

PROGRAM = """
import sys
class Removing:
    def find_spec(self, name, *_):
        if name == "torch.distributed.distributed_c10d":
            del sys.modules["torch.distributed"].ProcessGroup.unbox
sys.meta_path.insert(0, Removing())
import torch
assert not torch.ops.c10d.allreduce_.default.has_kernel_for_dispatch_key(torch._C.DispatchKey.BackendSelect)
"""


def test_its_import_works():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
