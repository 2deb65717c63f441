"""train_ipu.py OPTIMIZER [ONCHIP RTS]: with the switches, train on IPUs under PopRun; without, on the CPU.

A step takes 16 samples: 4 replicas of 2 IPUs each accumulate 4. The IPUs write every sample's loss to result.txt,
and the CPU writes the first sample's, so the two meet at stride 16.
"""

import contextlib
import os
import sys

import numpy as np
import paddle
from paddle import static

REPLICAS, ACCUMULATED, IPUS_PER_REPLICA = 4, 4, 2
STEPS, FEATURES = 10, 128
OPTIMIZERS = {"lamb": paddle.optimizer.Lamb, "sgd": paddle.optimizer.Momentum, "adam": paddle.optimizer.Adam}


def linear(random):
    weights = paddle.nn.initializer.Assign(random.normal(scale=0.1, size=(FEATURES, FEATURES)).astype("float32"))
    return paddle.nn.Linear(FEATURES, FEATURES, weight_attr=weights)


def build(optimizer, batch, stage):
    """The loss of each sample, and their mean. `stage(n)` places what is built inside it."""
    random = np.random.default_rng(0)
    inputs = static.data("inputs", [batch, FEATURES], "float32")
    with stage(0):
        hidden = paddle.nn.functional.relu(linear(random)(inputs))
    with stage(1):
        outputs = linear(random)(hidden)
        losses = paddle.mean(outputs * outputs, axis=1)
        loss = paddle.mean(losses)
    OPTIMIZERS[optimizer](learning_rate=0.001).minimize(loss)
    return losses, loss


def batches():
    return np.random.default_rng(1).normal(size=(STEPS, REPLICAS * ACCUMULATED, FEATURES)).astype("float32")


def train_on_cpu(optimizer):
    losses, _ = build(optimizer, REPLICAS * ACCUMULATED, contextlib.nullcontext)
    executor = static.Executor(paddle.CPUPlace())
    executor.run(static.default_startup_program())
    np.savetxt("result.txt", [executor.run(feed={"inputs": batch}, fetch_list=[losses])[0][0] for batch in batches()])


def train_on_ipus(optimizer, onchip, rts):
    from mpi4py import MPI

    process, processes = int(os.environ["PADDLE_TRAINER_ID"]), int(os.environ["PADDLE_TRAINERS_NUM"])
    replicas = REPLICAS // processes
    _, loss = build(optimizer, 1, lambda index: static.ipu_shard_guard(index=index, stage=index))
    executor = static.Executor(paddle.IPUPlace())
    executor.run(static.default_startup_program())

    strategy = static.IpuStrategy()
    strategy.set_graph_config(num_ipus=IPUS_PER_REPLICA * replicas, is_training=True, enable_manual_shard=True)
    strategy.set_pipelining_config(
        enable_pipelining=True, batches_per_step=1, enable_gradient_accumulation=True, accumulation_factor=ACCUMULATED
    )
    strategy.set_options(
        {
            "accumulation_and_replication_reduction_type": 1,  # PopART's ReductionType::Mean, as on the CPU.
            "enable_distribution": True,
            "enable_distributed_replicated_graphs": True,
            "enable_replicated_graphs": replicas > 1,
            "replicated_graph_count": replicas,
            "global_replica_offset": process * replicas,
            "global_replication_factor": REPLICAS,
            "location_optimizer": {"on_chip": onchip, "use_replicated_tensor_sharding": rts},
        }
    )
    compiler = static.IpuCompiledProgram(static.default_main_program(), ipu_strategy=strategy)
    program = compiler.compile(["inputs"], [loss.name])

    steps = []
    for batch in batches():
        (own,) = executor.run(program, feed={"inputs": np.split(batch, processes)[process]}, fetch_list=[loss.name])
        steps.append(MPI.COMM_WORLD.allgather(own))
    if process == 0:
        np.savetxt("result.txt", np.ravel(steps))


if __name__ == "__main__":
    optimizer, *switches = sys.argv[1:]
    paddle.enable_static()
    with paddle.pir_utils.OldIrGuard():  # The IPU backend compiles only the old form of program.
        if switches:
            train_on_ipus(optimizer, *(switch == "True" for switch in switches))
        else:
            train_on_cpu(optimizer)
