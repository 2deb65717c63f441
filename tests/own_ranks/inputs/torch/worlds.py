"""Ways to start ranks, none of which knows of gen_tests. Forks, since each new interpreter imports PyTorch again."""

import datetime
import multiprocessing
import os
import tempfile

import torch.distributed as dist
import torch.multiprocessing

FORK = multiprocessing.get_context("fork")
# Without it, a rank that makes no call can end while its peer is still connecting, and then the peer fails.
os.environ["TORCH_DIST_INIT_BARRIER"] = "1"


def join(rank, size, path, seconds=60):
    timeout = datetime.timedelta(seconds=seconds)
    dist.init_process_group("gloo", init_method=f"file://{path}", rank=rank, world_size=size, timeout=timeout)


def joined(rank, function, size, path, seconds):
    join(rank, size, path, seconds)
    function(rank)


def spawn(function, size=2, seconds=60):
    arguments = (function, size, tempfile.mktemp(), seconds)
    torch.multiprocessing.start_processes(joined, arguments, nprocs=size, start_method="fork")


def start(function, size=2):
    path = tempfile.mktemp()
    processes = [FORK.Process(target=joined, args=(rank, function, size, path, 60)) for rank in range(size)]
    for process in processes:
        process.start()
    return processes


def pool(size=2):
    made, path = FORK.Pool(size), tempfile.mktemp()
    made.starmap(join, [(rank, size, path) for rank in range(size)], chunksize=1)
    return made
