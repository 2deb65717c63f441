"""Telling, from an error, that a test needs what a CPU build lacks. It is then skipped, and the skip names that."""

import re

from gen_tests.resources.simulated import LACK_PREFIX

# Paddle's words, and ours for what they name.
_ERRORS = {
    rf"{LACK_PREFIX}(.+)": r"\1",
    r"DGC is only support|kernels which are registered in the dgc": "DGC",
    r"kernel with key \(CPU, .*, (b?float16)\) of kernel `(\w+)` is not registered": r"the \1 kernel \2",
    r'function "(\w+)" is not implemented for data type `(b?float16)`': r"the \2 kernel \1",
    r"kernel `(\w+)` is not registered. Selected wrong Backend|kernel `(\w+)` is not registered.$": r"the kernel \1\2",
    r"no kernels which are registered in the (\w+) operator": r"the kernel \1",
    r"Unimplemented cpu kernel for (\w+)": r"the kernel \1",
    r"Do not support (.+?)(?: op)? for cpu kernel": r"the kernel \1",
    r'Operator "(\w*nccl\w*|c_comm_init\w*)" has not been registered': r"the operator \1",
    r"ProcessGroup\w+ does not support (\w+)": r"gloo's \1",
    r"module 'paddle\.[\w.]+' has no attribute '((?:NCCL|CUDA|GPU)\w+)'": r"\1",
    r"^AssertionError: (No CUDA|no cuda) device found": "NCCL groups in a static graph",
    r"Only support offload strategy while using": "float16 weights, which offloading needs",
    r"cannot import name 'CommContext' from 'paddle": "the parameter server",
}


def named_in(error: str) -> str:
    """Blank if the error is of any other kind."""
    for pattern, name in _ERRORS.items():
        if match := re.search(pattern, error, re.MULTILINE):
            return match.expand(name)
    return ""
