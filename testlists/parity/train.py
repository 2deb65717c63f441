"""Train a small network, data-parallel on several ranks or alone on the CPU, always on the same whole batches.

Rank 0 writes each step's loss and the final weights to result.txt. Every rank writes to REPORTS/RANK.json
how many bytes of optimizer state it had in memory, during a step and between two.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import paddle
import paddle.distributed as dist
from paddle.distributed import fleet
from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import DygraphShardingOptimizer

STEPS, BATCH, FEATURES = 10, 16, 12
# Plain SGD has no state to offload or shard, so it gets momentum.
OPTIMIZERS = {"lamb": paddle.optimizer.Lamb, "sgd": paddle.optimizer.Momentum, "adam": paddle.optimizer.Adam}


def state_of(optimizer):
    return {tensor.name: tensor for kind in optimizer._accumulators.values() for tensor in kind.values()}


def bytes_in_memory(optimizer):
    held = [tensor for tensor in state_of(optimizer).values() if tensor._is_initialized()]
    return sum(int(tensor.size) * tensor.element_size() for tensor in held)


def offload(optimizer, path):
    np.savez(path, **{name: tensor.numpy() for name, tensor in state_of(optimizer).items()})
    for tensor in state_of(optimizer).values():
        tensor._clear_data()


def reload(optimizer, path):
    with np.load(path) as saved:
        for name, tensor in state_of(optimizer).items():
            paddle.to_tensor(saved[name])._share_buffer_to(tensor)


def shard(optimizer):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"dp_degree": 1, "sharding_degree": dist.get_world_size()}
    fleet.init(is_collective=True, strategy=strategy)
    return DygraphShardingOptimizer(optimizer, fleet.get_hybrid_communicate_group())


def new_network(random):
    network = paddle.nn.Sequential(paddle.nn.Linear(FEATURES, 16), paddle.nn.Tanh(), paddle.nn.Linear(16, 8))
    for weights in network.parameters():
        weights.set_value(random.normal(scale=0.3, size=weights.shape))
    return network


def train(options):
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if ranks == 1:
        paddle.set_device("cpu")
    random = np.random.default_rng(0)
    model = network = new_network(random)
    stepper = optimizer = OPTIMIZERS[options.optimizer](learning_rate=0.01, parameters=network.parameters())
    if ranks > 1:
        dist.init_parallel_env()
        model = paddle.DataParallel(network)
    if options.shard:
        stepper = shard(optimizer)

    losses, during, between = [], [], []
    state_file = f"optimizer-{rank}.npz"
    for step in range(STEPS):
        inputs = paddle.to_tensor(np.split(random.normal(size=(BATCH, FEATURES)), ranks)[rank])
        loss = paddle.nn.functional.mse_loss(model(inputs), paddle.sin(inputs[:, :8]))
        loss.backward()
        between.append(bytes_in_memory(optimizer))
        if options.offload and step:
            reload(optimizer, state_file)
        stepper.step()
        stepper.clear_grad()
        during.append(bytes_in_memory(optimizer))
        if options.offload:
            offload(optimizer, state_file)
        total = loss.detach()
        if ranks > 1:
            dist.all_reduce(total)
        losses.append(total.item() / ranks)

    (options.reports / f"{rank}.json").write_text(json.dumps({"during": max(during), "between": max(between)}))
    if rank == 0:
        np.savetxt("result.txt", np.concatenate([losses, *(w.numpy().ravel() for w in network.parameters())]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("optimizer", choices=OPTIMIZERS)
    parser.add_argument("reports", type=Path)
    parser.add_argument("--offload", action="store_true", help="keep the optimizer's state in a file between steps")
    parser.add_argument("--shard", action="store_true", help="give each rank the state of some of the weights")
    # In float32, a GPU's TF32 products would differ from the CPU's by more than the tolerance.
    paddle.set_default_dtype("float64")
    train(parser.parse_args())
