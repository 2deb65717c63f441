import paddle
import paddle.distributed as dist

dist.init_parallel_env()
dist.all_reduce(paddle.ones([2]), sync_op=False)
