import os

import torch.distributed as dist

dist.init_process_group("gloo")
if dist.get_rank() == 1:
    os.abort()
dist.barrier()
