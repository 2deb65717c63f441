"""The checks on PyTorch's transformer, sound and with planted faults."""

import functools
import sys
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3] / "testlists" / "torch"))

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import transformer as example
from torch import nn
from torch.distributed import pipelining
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.parallel import DistributedDataParallel
from transformer import transformer
from verdicts import RANK, SIZE, scenario, with_change, write_verdicts

from gen_tests import checks

ADAM = functools.partial(torch.optim.AdamW, lr=1e-3)


def with_scaled_gradient(pair, factor, layer="block_1.up"):
    def scale(_, inputs, output):
        if output.requires_grad:
            output.register_hook(lambda gradient: gradient * factor)
        return output.clone()

    def change(network):
        for name, module in network.named_modules():
            if name.endswith(layer):
                module.register_forward_hook(scale)

    return with_change(pair, change)


def each_mix(*mixes):
    for degrees in mixes:
        name, pair = " x ".join(degrees), transformer(**degrees)
        with scenario(name):
            checks.check_clip_grad(replace(pair, optimizer=ADAM, steps=2), **degrees)
            checks.check_amp(replace(pair, steps=2), **degrees)
            checks.check_checkpoint(replace(pair, steps=1), **degrees)
        with scenario(f"{name}: 3% in bfloat16"):
            checks.check_amp(with_scaled_gradient(pair, 1.03), dtype="bfloat16", **degrees)


def pipelines():
    def stage():
        return pipelining.PipelineStage(transformer(pp=2).parallel(), RANK, 2, torch.device("cpu"))

    def two_stages_each(schedule, indices):
        layers = list(example.Transformer(2).named_children())
        parts = [layers[:1], layers[1:2], layers[2:3], layers[3:]]
        modules = {index: nn.Sequential() for index in indices}
        for index, module in modules.items():
            for name, layer in parts[index]:
                module.add_module(name, layer)
        stages = [pipelining.PipelineStage(module, index, 4, torch.device("cpu")) for index, module in modules.items()]
        return schedule(stages, 2, loss_fn=example.loss)

    with scenario("a stage"):
        checks.check_training(replace(transformer(), parallel=stage), pp=2)
    with scenario("an interleaved schedule"):
        interleaved = functools.partial(two_stages_each, pipelining.ScheduleInterleaved1F1B, (RANK, RANK + 2))
        checks.check_amp(replace(transformer(), parallel=interleaved), pp=2)
    with scenario("a schedule that ends on the first rank"):
        folded = functools.partial(two_stages_each, pipelining.ScheduleZBVZeroBubble, (RANK, 3 - RANK))
        checks.check_amp(replace(transformer(), parallel=folded), pp=2)
    with scenario("a schedule of other micro-batches"):
        pair = replace(transformer(), parallel=lambda: pipelining.Schedule1F1B(stage(), 4, loss_fn=example.loss))
        checks.check_training(pair, pp=2)
    with scenario("a norm of one stage"):
        checks.check_clip_grad(transformer(pp=2), clip=torch.nn.utils.clip_grad_norm_, pp=2)


def sharded():
    def in_half():
        return fully_shard(example.Transformer(2), mp_policy=MixedPrecisionPolicy(torch.bfloat16))

    def save(model, optimizer, folder):
        dcp.save(dict(zip("mo", get_state_dict(model, optimizer), strict=True)), checkpoint_id=folder)

    def load(model, optimizer, folder):
        dcp.load(state := dict(zip("mo", get_state_dict(model, optimizer), strict=True)), checkpoint_id=folder)
        set_state_dict(model, optimizer, model_state_dict=state["m"], optim_state_dict=state["o"])

    with scenario("FSDP with PyTorch's clipping"):
        checks.check_clip_grad(transformer(sharding=2), clip=torch.nn.utils.clip_grad_norm_, sharding=2)
    with scenario("FSDP in half precision"):
        checks.check_amp(replace(transformer(), parallel=in_half), dtype="bfloat16", sharding=2)
    with scenario("a distributed checkpoint"):
        checks.check_checkpoint(replace(transformer(sharding=2), optimizer=ADAM), save=save, load=load, sharding=2)
    with scenario("a factor under FSDP"):
        checks.check_training(with_scaled_gradient(transformer(sharding=2), 2), sharding=2)
    with scenario("a reader of a shared input"):
        checks.check_training(with_change(transformer(dp=2), spoil_backward_of_key), dp=2)


def spoil_backward_of_key(network):
    network.module.block_1.key.forward = lambda x, key=network.module.block_1.key: nn.Linear.forward(key, x.detach())


def convolutions():
    def network():
        layers = nn.Conv2d(2, 5, 3), nn.ReLU(inplace=True), nn.BatchNorm2d(5), nn.Flatten(), nn.Linear(20, 1)
        return nn.Sequential(*layers)

    def pair(parallel, twin):
        def batch(random):
            return random.random((8, 2, 4, 4), "float32"), random.random((8, 1), "float32")

        return checks.ModelPair(parallel=parallel, twin=twin, batch=batch, loss=nn.functional.mse_loss)

    with scenario("frozen statistics, and shards that are uneven or empty"):
        checks.check_training(pair(lambda: fully_shard(network().eval()), lambda: network().eval()), sharding=2)
    with scenario("statistics of one replica"):
        checks.check_training(pair(lambda: DistributedDataParallel(network()), network), dp=2)


@dataclass
class Result:
    loss: torch.Tensor
    scores: torch.Tensor


class Routed(nn.Module):
    """Its expert takes only some of the rows, and it returns its own loss."""

    def __init__(self):
        super().__init__()
        self.first, self.gate, self.expert = nn.Linear(4, 4), nn.Linear(4, 1), nn.Linear(4, 4)

    def forward(self, x, labels):
        hidden = self.first(x)
        rows = (x[:, 0] > 0.4).nonzero()[:, 0]
        scores = hidden.index_add(0, rows, self.expert(hidden[rows])) * self.gate(hidden)
        return Result(nn.functional.mse_loss(scores, labels), scores)


def other_forms():
    def batch(random):
        return {name: random.random((16, 4), "float32") for name in ("x", "labels")}, None

    pair = checks.ModelPair(
        parallel=lambda: DistributedDataParallel(Routed()),
        twin=Routed,
        batch=batch,
        loss=lambda result, _: result.loss,
        optimizer=lambda *, parameters: torch.optim.SGD(parameters, 0.1),
    )
    with scenario("an expert, and the model's own loss"):
        checks.check_training(pair, dp=2)
    with scenario("a fault in that expert"):
        checks.check_training(with_scaled_gradient(pair, 1.1, "expert"), dp=2)
    with scenario("a loss that is no tensor"):
        checks.check_training(replace(pair, loss=lambda result, _: result.loss.item()), dp=2)


def mistakes():
    def swallow_overflows(network):
        def hook(state, bucket):
            work = dist.all_reduce(bucket.buffer().nan_to_num_(0, 0, 0).div_(2), async_op=True)
            return work.get_future().then(lambda done: done.value()[0])

        network.register_comm_hook(None, hook)

    unsplit = replace(transformer(), parallel=transformer().twin)
    with scenario("no wrapper"):
        checks.check_training(unsplit, dp=2)
    with scenario("an overflow is swallowed"):
        checks.check_amp(with_change(transformer(dp=2), swallow_overflows), dp=2)
    with scenario("nothing split"):
        checks.check_training(unsplit, mp=2)
    with scenario("O2"):
        checks.check_amp(transformer(dp=2), level="O2", dp=2)
    with scenario("no model"):
        checks.check_training(replace(transformer(), parallel=lambda: None), dp=2)


def mesh_in_another_order():
    def parallel():
        model, mesh = example.Transformer(2), init_device_mesh("cpu", (2, 2), mesh_dim_names=("tp", "dp"))
        example.parallelize_module(model, mesh["tp"], example.tensor_parallel_plan(model, False))
        return fully_shard(model, mesh=mesh["dp"])

    with scenario("mesh in another order"):
        checks.check_training(replace(transformer(), parallel=parallel), dp=2, mp=2)


if SIZE == 2:
    each_mix({"dp": 2}, {"sharding": 2}, {"mp": 2}, {"pp": 2})
    for scenarios in (pipelines, sharded, convolutions, other_forms, mistakes):
        scenarios()
else:
    each_mix({"sharding": 2, "mp": 2}, {"dp": 2, "pp": 2})
    mesh_in_another_order()
with scenario("Paddle is not imported"):
    assert "paddle" not in sys.modules
write_verdicts()
