import os

import torch

RANK = int(os.environ.get("RANK", "0"))


def replica(network=None):
    model = torch.nn.parallel.DistributedDataParallel(network or torch.nn.Linear(2, 2))
    return model, torch.optim.SGD(model.parameters(), lr=0.1)


def step(model, optimizer):
    model(torch.rand(4, 2) + torch.distributed.get_rank()).square().sum().backward()
    optimizer.step()
    optimizer.zero_grad()
