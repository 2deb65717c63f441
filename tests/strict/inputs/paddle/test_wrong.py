"""Each case passes outside strict mode. Its docstring is a pattern for what strict mode says of it."""

import paddle
import paddle.distributed as dist
import pytest
from paddle.distributed import fleet
from training import replica, step


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_parallel_env()


def test_a_barrier_is_no_wait():
    "on ranks 0, 1, nobody waited for all_reduce"
    dist.all_reduce(paddle.ones([2]), sync_op=False)
    dist.barrier()


def test_a_wait_for_the_wrong_stream():
    "nobody waited for broadcast"
    data = paddle.ones([2])
    dist.broadcast(data, 0, sync_op=False)
    dist.wait(data, use_calc_stream=True)


def test_another_rate():
    "the DataParallel at training.py:6 have drifted apart: weight differs between rank 0 and rank 1"
    model, optimizer = replica()
    optimizer.set_lr(0.1 * (dist.get_rank() + 1))
    step(model, optimizer)
    model.parameters()[0].stop_gradient = True


def test_a_hybrid_model_with_a_plain_optimizer():
    "the TensorParallel at test_wrong.py:.* have drifted apart"
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"dp_degree": 2}
    fleet.init(is_collective=True, strategy=strategy)
    model = fleet.meta_parallel.TensorParallel(
        paddle.nn.Linear(2, 2), fleet.get_hybrid_communicate_group(), strategy=strategy
    )
    step(model, paddle.optimizer.SGD(0.1, parameters=model.parameters()))
