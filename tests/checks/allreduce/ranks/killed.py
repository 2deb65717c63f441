"""The last rank is killed, and leaves a forked child. The others write what they see to FOLDER/RANK.txt."""

import os
import signal
import sys
import time
from pathlib import Path

import paddle
import paddle.distributed as dist

from gen_tests.checks.allreduce import CustomAllreduce

signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The supervisor would stop the survivors before they can tell.
dist.init_parallel_env()
rank = dist.get_rank()
reducer = CustomAllreduce()
tensor = reducer.custom_all_reduce(paddle.ones([100_000]))
if rank == dist.get_world_size() - 1:
    Path(sys.argv[1], "maps.txt").write_text(Path("/proc/self/maps").read_text())
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        time.sleep(60)
    os.kill(os.getpid(), signal.SIGKILL)
try:
    reducer.custom_all_reduce(tensor)
except ConnectionError as error:
    Path(sys.argv[1], f"{rank}.txt").write_text(str(error))
