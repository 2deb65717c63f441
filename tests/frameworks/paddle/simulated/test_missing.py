import pytest

from gen_tests.frameworks.paddle.simulated import missing, starters
from gen_tests.frameworks.simulator import LauncherRequest


@pytest.mark.parametrize(
    ("error", "name"),
    [
        ("There are no kernels which are registered in the dgc operator.", "DGC"),
        ("UnavailableError: Do not support recv for cpu kernel now.", "the kernel recv"),
        ("Unimplemented cpu kernel for all_to_all.", "the kernel all_to_all"),
        ('ValueError: Operator "c_gen_nccl_id" has not been registered.', "the operator c_gen_nccl_id"),
        ("AttributeError: module 'paddle.base.core' has no attribute 'NCCLParallelContext'", "NCCLParallelContext"),
        ('function "AllGather" is not implemented for data type `bfloat16`', "the bfloat16 kernel AllGather"),
        # A GPU would refuse these too.
        ("The kernel with key (CPU, Undefined(AnyLayout), bool) of kernel `matmul` is not registered. Selected", ""),
        ('ValueError: Operator "c_misspelt" has not been registered.', ""),
        ("AssertionError: Arrays are not equal", ""),
    ],
)
def test_only_what_a_gpu_has_counts_as_missing(error, name):
    assert missing.named_in(error) == name


def test_only_a_request_in_is_taken_over():
    def launch(*words):
        return starters.request_in(["python", "-u", "-m", "paddle.distributed.launch", *words])

    assert launch("--gpus=0,1", __file__, "--gpus", "5") == LauncherRequest(
        __file__, ["--gpus", "5"], ["0", "1"], "log/workerlog."
    )
    assert launch("--nnodes=2", __file__) is None
    assert launch("absent.py") is None
    assert starters.request_in(["python", "train.py", "-m", "paddle.distributed.launch", __file__]) is None
