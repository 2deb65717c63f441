"""Most ranks have nothing left to do once the group of a reshard stands, and end at once."""

import os

import paddle
import paddle.distributed as dist

RANK, SIZE = int(os.environ["PADDLE_TRAINER_ID"]), int(os.environ["PADDLE_TRAINERS_NUM"])
first, second = dist.ProcessMesh(list(range(SIZE // 2))), dist.ProcessMesh(list(range(SIZE // 2, SIZE)))
moved = dist.reshard(dist.shard_tensor(paddle.ones([4]), first, [dist.Replicate()]), second, [dist.Replicate()])
if RANK in second.process_ids:
    assert moved._local_value().tolist() == [1, 1, 1, 1]
if RANK:  # Rank 0 serves the store.
    os._exit(0)
