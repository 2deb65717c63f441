"""What the adapter tells a rank of PyTorch, besides what torchrun would."""

from gen_tests.protocol.variables import FOR_A_CHILD, private

STORE = private("TORCH_STORE", FOR_A_CHILD)  # the address that we chose for rank 0's store
ON_CPU = private("TORCH_ON_CPU", FOR_A_CHILD)
