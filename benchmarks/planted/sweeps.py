"""Many runs of one framework's transformer: sweeps.py FOLDER FRAMEWORK sound|small RUNS FIRST_SEED"""

import functools
import itertools
import os
import random
import sys
from dataclasses import replace

import numpy as np
from bugs import message_of, write_results

from gen_tests import checks

SMALL_FAULT = 1.03
NAMES = ("dp", "sharding", "mp", "pp")


class InPaddle:
    levels = ("O1", "O2")
    layer = "3.up"

    def __init__(self):
        import in_paddle

        self.example, self.paddle = in_paddle.example, in_paddle.paddle
        self.seed, self.adam = self.paddle.seed, functools.partial(self.paddle.optimizer.AdamW, 1e-3)

    def pair(self, blocks, splits_sequence, degrees):
        # Paddle's pipelines want the sequence whole.
        split = self.example.SEQUENCE if splits_sequence and "pp" not in degrees else self.example.TENSOR
        return self.example.transformer(split, blocks=blocks)

    def scale_gradient_of_output(self, model):
        def scale(layer, inputs, output):
            output.register_hook(lambda gradient: gradient * SMALL_FAULT)

        model[3].up.register_forward_post_hook(scale)


class InTorch:
    levels = ("O1",)
    layer = "block_2.up"

    def __init__(self):
        import in_torch

        self.example, torch = in_torch.example, in_torch.torch
        self.seed, self.adam = torch.manual_seed, functools.partial(torch.optim.AdamW, lr=1e-3, foreach=False)

    def pair(self, blocks, splits_sequence, degrees):
        return self.example.transformer(blocks, splits_sequence=splits_sequence, **degrees)

    def scale_gradient_of_output(self, model):
        def scale(layer, inputs, output):
            output.register_hook(lambda gradient: gradient * SMALL_FAULT)
            return output.clone()  # So that the fault is inside this layer, and not on the next one's input.

        model.block_2.up.register_forward_hook(scale)


def with_seed(framework, pair, seed):
    def twin():
        framework.seed(seed)
        return pair.twin()

    return replace(
        pair, twin=twin, batch=lambda given: pair.batch(np.random.default_rng([seed, given.integers(2**31)]))
    )


def sound_run(framework, seed):
    ranks = int(os.environ["GEN_TESTS_WORLD_SIZE"])
    choose = random.Random(seed * ranks).choice
    mixes = [dict.fromkeys(mix, 2) for mix in itertools.combinations(NAMES, 2) if ranks == 4]
    degrees = choose([*({name: ranks} for name in NAMES), *mixes])
    blocks, dtype = 2 + seed % 11, ("float32", "float16", "bfloat16")[seed % 3]
    pair = with_seed(framework, framework.pair(blocks, choose([False, True]), degrees), seed)
    optimizer = choose(["momentum", "AdamW"])
    if optimizer == "AdamW":
        pair = replace(pair, optimizer=framework.adam)
    if dtype == "float32":
        check, options = choose([checks.check_training, checks.check_clip_grad, checks.check_checkpoint]), {}
    else:
        check, options = checks.check_amp, {"dtype": dtype, "level": choose(framework.levels)}
    title = f"seed {seed}, {blocks} blocks, {optimizer}: {check.__name__} {options | degrees}"
    return {"title": title, "message": message_of(lambda: check(pair, **options, **degrees))}


def small_fault(framework, seed, parameter):
    """In the gradient of one layer's output, or else of this parameter alone."""
    sound = with_seed(framework, framework.pair(4, False, {"mp": 2}), seed)

    def parallel():
        model = sound.parallel()
        if parameter:
            dict(model.named_parameters())[parameter].register_hook(lambda gradient: gradient * SMALL_FAULT)
        else:
            framework.scale_gradient_of_output(model)
        return model

    message = message_of(lambda: checks.check_amp(replace(sound, parallel=parallel), dtype="bfloat16", mp=2))
    return {"place": parameter or framework.layer, "is_parameter": bool(parameter), "message": message}


def small_faults(framework, seeds):
    twin = framework.pair(4, False, {"mp": 2}).twin()
    # A key's bias has no gradient but for rounding, so 3% of it is nothing.
    names = [name for name, _ in twin.named_parameters() if not name.endswith("key.bias")]
    places = [(seed, "") for seed in seeds] + list(enumerate(names))
    return [small_fault(framework, seed, place) for seed, place in places]


if __name__ == "__main__":
    _, _, name, sweep, runs, first_seed = sys.argv
    seeds = range(int(first_seed), int(first_seed) + int(runs))
    chosen = {"paddle": InPaddle, "torch": InTorch}[name]()
    if sweep == "sound":
        write_results([sound_run(chosen, seed) for seed in seeds])
    else:
        write_results(small_faults(chosen, seeds))
