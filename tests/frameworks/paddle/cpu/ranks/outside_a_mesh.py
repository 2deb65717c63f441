import paddle
import paddle.distributed as dist

whole = dist.shard_tensor(paddle.ones([2]), dist.ProcessMesh([0, 1]), [dist.Shard(0)])
assert whole.sum().numpy() == 2
dist.shard_tensor(paddle.ones([2]), dist.ProcessMesh([1]), [dist.Replicate()]) * 2
