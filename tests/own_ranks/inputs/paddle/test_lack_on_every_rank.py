import half
import paddle
import paddle.distributed as dist
import pytest


def test_a_half():
    half.multiply()


@pytest.mark.xfail
def test_b_expected_to_fail():
    half.multiply()


def test_c_wrong_sum():
    dist.init_parallel_env()
    dist.all_reduce(total := paddle.ones([1]))
    assert total.item() == 3
