import paddle
import paddle.distributed as dist


def test_calls_from_native_code():
    dist.init_parallel_env()
    dist.ProcessMesh([0, 1])
    by_hand = paddle.base.core.ProcessGroupGloo.create(dist.collective._default_store, dist.get_rank(), 2, 99)
    by_hand.barrier().wait()
    assert by_hand.size() == 2
