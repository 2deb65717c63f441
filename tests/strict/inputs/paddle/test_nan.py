import paddle
import paddle.distributed as dist
from training import replica


def test_an_overflow_on_purpose():
    dist.init_parallel_env()
    dist.all_reduce(paddle.full([1], float("nan")))


def test_gradients():
    unset = paddle.full([1], float("nan") if dist.get_rank() == 0 else 0, "bfloat16")
    dist.broadcast(unset, 1)
    model, _ = replica()
    model(paddle.full([1, 2], float("inf") if dist.get_rank() else 1)).sum().backward()
    assert model.parameters()[0].grad.isfinite().all()
