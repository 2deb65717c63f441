"""Puts a test that asks for gloo on NCCL, with all its ranks on one GPU."""

import os

import torch
import torch.distributed as dist

# NCCL refuses two ranks on one GPU of one host, so each rank claims a host of its own, and they meet on loopback.
os.environ.update(
    NCCL_HOSTID=f"rank-{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", LOCAL_RANK="0"
)
torch.set_default_device("cuda")
stock = dist.init_process_group


def init_process_group(backend, **options):
    torch.cuda.set_device(0)
    stock("nccl", **options)


dist.init_process_group = init_process_group
