"""Where the checks find a fault in small Paddle models, and which sound ones they leave alone."""

import functools
import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import blocks
import numpy as np
import paddle
import paddle.distributed as dist
from blocks import WIDTH
from paddle import nn
from paddle.distributed.fleet.layers.mpu import mp_ops
from verdicts import RANK, scenario, with_change, write_verdicts

from gen_tests import checks


def on_output(layer, change):
    layer.register_forward_post_hook(lambda _, inputs, output: change(output))


def in_block_2(part, change):
    return with_change(blocks.stack(), lambda network: on_output(getattr(network.block_2, part), change))


def first_wrong_layer():
    with scenario("sound"):
        checks.check_training(blocks.stack(), mp=2)
        checks.check_amp(blocks.stack(), dtype="bfloat16", mp=2)
    with scenario("forward factor"):
        checks.check_training(blocks.stack(forward_factor=1.05), mp=2)
    with scenario("backward factor"):
        checks.check_training(blocks.stack(backward_factor=2.0), mp=2)
    with scenario("3% in bfloat16"):
        checks.check_amp(blocks.stack(backward_factor=1.03), dtype="bfloat16", mp=2)
    with scenario("0.005% in float32"):
        checks.check_training(blocks.stack(backward_factor=1.00005), mp=2)
    with scenario("under dp"):
        sound = blocks.pair(blocks.stack().twin, blocks.stack().twin)
        checks.check_training(with_change(sound, lambda model: setattr(model.block_2, "backward_factor", 0.5)), dp=2)
    with scenario("zeros"):
        checks.check_training(in_block_2("down", lambda output: output * 0), mp=2)
    with scenario("NaN"):
        checks.check_training(in_block_2("up", lambda output: output * float("nan")), mp=2)
    with scenario("one replica"):
        checks.check_training(in_block_2("norm", lambda output: output * (1 + RANK / 10)), mp=2)
    with scenario("loss by the wrong degree"):
        pair = replace(blocks.stack(), parallel_loss=lambda output, labels: nn.functional.mse_loss(output, labels) / 2)
        checks.check_training(pair, mp=2)


class Summing(blocks.Block):
    """Its `down` is a plain layer that gives a partial sum."""

    def __init__(self, is_parallel, sums=True, factor=1.0):
        super().__init__(is_parallel)
        self.down = nn.Linear(2 * WIDTH // (1 + is_parallel), WIDTH, bias_attr=False)
        self.down.weight.is_distributed = is_parallel
        self.sums, self.factor = is_parallel and sums, factor

    def forward(self, x):
        partial = self.down(paddle.tanh(self.up(self.norm(x))))
        return x + (mp_ops._mp_allreduce(partial.clone()) if self.sums else partial) * self.factor


def partial_sums():
    def stack(**fault_of_block_2):
        def build(is_parallel, fault):
            return nn.Sequential(*[(f"block_{i}", Summing(is_parallel, **(fault if i == 2 else {}))) for i in range(3)])

        return blocks.pair(lambda: build(True, fault_of_block_2), lambda: build(False, {}))

    with scenario("partial sums"):
        checks.check_training(stack(), mp=2)
    with scenario("partial sums, then a fault"):
        checks.check_training(stack(factor=1.1), mp=2)
    with scenario("partial sum not taken"):
        checks.check_training(stack(sums=False), mp=2)


def fused(name, whole, rank, ranks):
    if not name.startswith("up."):
        return None
    return np.concatenate([np.split(half, ranks, -1)[rank] for half in np.split(whole, 2, -1)], -1)


class Uneven(nn.Layer):
    def __init__(self, hidden, is_parallel):
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, hidden), nn.Linear(hidden, WIDTH, bias_attr=False)
        self.is_parallel = is_parallel
        for parameter in self.parameters():
            parameter.is_distributed = is_parallel

    def forward(self, x):
        partial = self.down(paddle.tanh(self.up(x)))
        return mp_ops._mp_allreduce(partial) if self.is_parallel else partial


def shares():
    def strided(name, whole, rank, ranks):
        return whole[rank::ranks] if name.startswith("down") else whole[..., rank::ranks]

    gated = blocks.pair(lambda: blocks.Gated(True), lambda: blocks.Gated(False), share=fused)
    uneven = blocks.pair(lambda: Uneven(4 - RANK, True), lambda: Uneven(7, False), share=strided)
    with scenario("fused"):
        checks.check_training(gated, mp=2)
        checks.check_clip_grad(replace(gated, optimizer=functools.partial(paddle.optimizer.AdamW, 1e-3)), mp=2)
    with scenario("fused, then a fault"):
        checks.check_training(
            with_change(gated, lambda model: on_output(model.down, lambda output: output * 1.1)), mp=2
        )
    with scenario("fused, with a factor"):
        checks.check_training(with_change(gated, lambda model: on_output(model.up, lambda output: output * 1.1)), mp=2)
    with scenario("fused, not described"):
        checks.check_training(replace(gated, share=None), mp=2)
    with scenario("strided and uneven"):
        checks.check_training(uneven, mp=2)
    with scenario("uneven, not described"):
        checks.check_training(replace(uneven, share=None), mp=2)
    with scenario("share of another shape"):
        checks.check_training(replace(gated, share=lambda name, whole, rank, ranks: whole[:1]), mp=2)
    with scenario("split weight broadcast"):
        checks.check_training(with_change(gated, lambda model: setattr(model.up.weight, "is_distributed", False)), mp=2)


class Tracking(nn.Layer):
    """Keeps a running mean of its input, which nothing reads."""

    def __init__(self, averages):
        super().__init__()
        self.averages = averages
        self.linear = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("mean", paddle.zeros([WIDTH]))
        self.register_buffer("mask", paddle.to_tensor([0, float("-inf")]))

    def forward(self, x):
        mean = x.mean(0)
        if self.averages:
            dist.all_reduce(mean)
            mean /= 2
        self.mean.set_value(0.9 * self.mean + 0.1 * mean)
        self.last_input = x  # Paddle makes this a buffer, though not one that is saved.
        return self.linear(x)


class Counting(nn.Linear):
    def __init__(self):
        super().__init__(WIDTH, WIDTH)
        self.register_buffer("rows", paddle.to_tensor([10**9]))

    def forward(self, x):
        self.rows += len(x)
        return super().forward(x)


def buffers_and_replicas():
    with scenario("buffers"):
        checks.check_training(blocks.pair(lambda: Tracking(True), lambda: Tracking(False)), dp=2)
    with scenario("buffer not averaged"):
        checks.check_training(blocks.pair(lambda: Tracking(False), lambda: Tracking(False)), dp=2)
    with scenario("a large count is off"):
        checks.check_training(blocks.pair(Counting, Counting), dp=2)
    with scenario("replicas drift within the tolerance"):
        drifting = with_change(
            blocks.stack(), lambda model: model.block_2.norm.bias.register_hook(lambda g: g * (1 + RANK / 1e5))
        )
        checks.check_training(replace(drifting, tolerance=0.5, configure=without_syncing), mp=2)


def without_syncing(strategy):
    strategy.hybrid_configs = {"mp_configs": {"sync_param": False}}


def tolerances():
    faulty = blocks.stack(backward_factor=1.05)
    with scenario("within an explicit tolerance"):
        checks.check_training(replace(faulty, tolerance=0.1), mp=2)
    with scenario("beyond an explicit tolerance"):
        checks.check_training(replace(faulty, tolerance=0.01), mp=2)
    with scenario("a random twin"):

        def twin():
            on_output((model := blocks.stack().twin()).block_0, lambda output: output * (1 + random.gauss(0, 0.02)))
            return model

        random.seed(0)
        checks.check_training(replace(blocks.stack(), twin=twin), mp=2)
    with scenario("other dropout masks"):
        pair = blocks.pair(*[lambda: nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Dropout(0.1))] * 2)
        checks.check_training(pair, dp=2)
    with scenario("a kink within rounding"):
        checks.check_training(at_a_kink(), mp=2)
    with scenario("that kink under one tolerance"):
        checks.check_training(replace(at_a_kink(), tolerance=1e-4), mp=2)


def at_a_kink():
    """ReLU's inputs in the first row are zero but for rounding, which differs between the models."""

    class Kinked(nn.Layer):
        def __init__(self, is_parallel):
            super().__init__()
            self.up, self.down = blocks.linears(is_parallel, 2 * WIDTH, 2 * WIDTH)
            self.again = nn.Linear(WIDTH, WIDTH)

        def forward(self, x):
            hidden = self.again(self.down(self.up(x)))
            if not offsets:
                offsets.append(hidden[0].detach())
            return nn.functional.relu(hidden - offsets[0])

    def batch(random):
        return random.random((1000, WIDTH), "float32"), random.random((1000, WIDTH), "float32")

    offsets = []
    return replace(blocks.pair(lambda: Kinked(True), lambda: Kinked(False), steps=1), batch=batch)


def checkpoints():
    def save(model, optimizer, folder):
        paddle.save(model.state_dict(), str(folder / f"{RANK}.pdparams"))

    def load(model, optimizer, folder, rank=RANK):
        model.set_state_dict(paddle.load(str(folder / f"{rank}.pdparams")))

    adam = functools.partial(paddle.optimizer.AdamW, 1e-3)
    with scenario("checkpoint"):
        checks.check_checkpoint(blocks.stack(), mp=2)
        checks.check_checkpoint(replace(blocks.stack(), optimizer=adam, tolerance=1e-4), mp=2)
        for degree in ("dp", "sharding"):
            checks.check_checkpoint(
                blocks.pair(blocks.stack().twin, blocks.stack().twin, optimizer=adam), **{degree: 2}
            )
    with scenario("checkpoint without the optimizer"):
        checks.check_checkpoint(blocks.stack(), save=save, load=load, mp=2)
    with scenario("that checkpoint under a tolerance"):
        checks.check_checkpoint(replace(blocks.stack(), tolerance=0.01), save=save, load=load, mp=2)
    with scenario("checkpoint of weights that stand still"):
        still = replace(blocks.stack(), optimizer=functools.partial(paddle.optimizer.Momentum, 0.0))
        checks.check_checkpoint(still, save=save, load=load, mp=2)
    with scenario("checkpoint of the first rank"):
        checks.check_checkpoint(blocks.stack(), save=save, load=functools.partial(load, rank=0), mp=2)
    with scenario("checkpoint without load"):
        checks.check_checkpoint(blocks.stack(), save=save, mp=2)
    with scenario("no checkpoint is left"):
        dist.barrier()
        assert not any(Path(tempfile.gettempdir()).glob("checkpoint-*"))


for scenarios in (first_wrong_layer, partial_sums, shares, buffers_and_replicas, tolerances, checkpoints):
    scenarios()
with scenario("PyTorch is not imported"):
    assert "torch" not in sys.modules
write_verdicts()
