"""Each argument says what one rank does."""

import os
import signal
import sys
import time

import half
import paddle.distributed as dist

dist.init_parallel_env()
dist.barrier()
match sys.argv[1 + dist.get_rank()]:
    case "lack":
        half.multiply()
    case "fault":
        time.sleep(0.5)
        raise ValueError("the loss is wrong")
    case "die":
        os.kill(os.getpid(), signal.SIGKILL)
    case "wait":
        dist.barrier()
    case "linger":
        time.sleep(10)
