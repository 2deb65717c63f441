"""Runs the checks on the suite's transformer, sound and with planted faults, and writes down each rank's verdicts."""

import contextlib
import functools
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3] / "testlists" / "hybrid"))

import paddle
import transformer as model
from paddle import nn
from paddle.distributed.fleet import meta_parallel
from transformer import SEQUENCE, prompted_transformer, transformer
from verdicts import RANK, SIZE, scenario, with_change, write_verdicts

from gen_tests import checks

FLEET = "paddle.distributed.fleet"
OPTIMIZERS = f"{FLEET}.meta_optimizers.dygraph_optimizer"


def unchanged(value, *args, **kwargs):
    return value


def nothing(*args, **kwargs):
    pass


def altered(change, pair=None):
    return with_change(pair or transformer(), change)


def scale_gradient(network, factor):
    network.parameters()[-1].register_hook(lambda gradient: gradient * factor)


def seeds(shared, own):
    def seed(_):
        tracker = meta_parallel.get_rng_state_tracker()
        tracker.reset()
        tracker.add("model_parallel_rng", own)
        paddle.seed(shared)

    return replace(transformer(dropout=0.3), seed=seed)


def norm_counted_twice(clip, split, replicated):
    for part in (split, replicated):
        paddle.distributed.all_reduce(part)


def tied_pipeline():
    """The embedding on the first stage is the output layer on the last."""

    def project(embedding, hidden):
        return paddle.matmul(hidden, embedding.weight, transpose_y=True)

    class Twin(nn.Sequential):
        def forward(self, tokens):
            return project(self[0], super().forward(tokens))

    shared = functools.partial(meta_parallel.SharedLayerDesc, "tied", nn.Embedding, num_embeddings=32, embedding_dim=8)
    return checks.ModelPair(
        parallel=lambda: meta_parallel.PipelineLayer(
            [shared(), nn.Linear(8, 8), nn.Linear(8, 8), shared(forward_func=project)], 2, loss_fn=model.whole_loss
        ),
        twin=lambda: Twin(nn.Embedding(32, 8), nn.Linear(8, 8), nn.Linear(8, 8)),
        twin_name=lambda name: name.replace("shared_layers.tied", "0"),
        batch=model.batch,
        loss=model.whole_loss,
    )


def refusals():
    for name, degrees in {"product": {"dp": 2, "mp": 2}, "serial": {}, "typo": {"tp": 2}, "zero": {"mp": 0}}.items():
        with scenario(f"degrees: {name}"):
            checks.check_training(transformer(), **degrees)
    with scenario("degrees: no mp"):
        checks.check_random(transformer(), dp=2)
    with scenario("uneven batch"):
        checks.check_training(replace(transformer(), micro_batches=3), pp=2)
    with scenario("nothing started"):
        assert not paddle.distributed.is_initialized()
    with scenario("unknown name"):
        checks.check_training(replace(transformer(), twin_name=lambda name: name.replace("up", "wide")), mp=2)
    with scenario("other shape"):
        checks.check_training(altered(lambda network: setattr(network[1], "up", nn.Linear(3, 3))), dp=2)
    with scenario("nothing split"):
        checks.check_training(transformer(model.WHOLE), mp=2)
    with scenario("nothing learned"):
        checks.check_training(replace(transformer(), loss=lambda logits, labels: logits.sum() * 0), dp=2)


def sound_models():
    with scenario("AdamW"):
        optimizer = functools.partial(paddle.optimizer.AdamW, 1e-3)
        checks.check_clip_grad(replace(transformer(), optimizer=optimizer), mp=2)
    with scenario("tied weights"):
        checks.check_training(tied_pipeline(), pp=2)
    with scenario("tied weights, clipped"):
        # Paddle 3.3 forgets this mark, and so counts the weight's norm on both stages.
        def mark(network):
            network.shared_layers["tied"].weight.is_firstly_shared = RANK == 0

        checks.check_clip_grad(altered(mark, tied_pipeline()), pp=2)
    with scenario("overlapped communication"):
        options = {"mp_async_allreduce": True, "mp_fused_linear_param_grad_add": True}

        def configure(strategy):
            strategy.hybrid_configs = {"mp_configs": options}

        checks.check_training(replace(transformer(), configure=configure), mp=2)
    with scenario("sharding in slices"):

        def in_slices(strategy):
            strategy.hybrid_configs["sharding_configs"].split_param = True

        # From the second step on, Paddle on the CPU applies zeros.
        checks.check_training(replace(transformer(), configure=in_slices, steps=1), sharding=2)
    with scenario("a multi-tensor optimizer"):
        optimizer = functools.partial(paddle.optimizer.Momentum, 0.01, use_multi_tensor=True)
        checks.check_training(replace(transformer(), optimizer=optimizer), dp=2)
    with scenario("six blocks in float16"):
        checks.check_amp(transformer(blocks=6), level="O2", mp=2)
    with scenario("a pipeline's checkpoint"):
        checks.check_checkpoint(transformer(), pp=2)
    for degree in ("dp", "sharding", "pp"):
        with scenario(f"amp with {degree}"):
            checks.check_amp(replace(transformer(), steps=1), level="O2", **{degree: 2})


def training_faults():
    with scenario("forward all-reduce dropped", f"{FLEET}.layers.mpu.mp_ops._mp_allreduce", unchanged):
        checks.check_training(transformer(), mp=2)
    with scenario("backward all-reduce dropped", f"{FLEET}.layers.mpu.mp_ops._c_identity", unchanged):
        checks.check_training(transformer(), mp=2)
    with scenario("vocabulary offset forgotten"):
        checks.check_training(altered(lambda network: setattr(network[0].tokens, "vocab_start_index", 0)), mp=2)
    with scenario("softmax over one rank's classes"):
        pair = replace(transformer(), parallel_loss=lambda logits, labels: model.whole_loss(logits, labels % 16))
        checks.check_training(pair, mp=2)
    for name, factor in (("0.1% off on one rank", 1.001), ("NaN on one rank", float("nan"))):
        with scenario(name):
            checks.check_training(altered(functools.partial(scale_gradient, factor=factor if RANK else 1)), mp=2)
    with scenario(
        "sequence hooks forgotten", "transformer.sequence.register_sequence_parallel_allreduce_hooks", nothing
    ):
        checks.check_sequence_parallel(transformer(SEQUENCE), mp=2)
    with scenario("sequence not split"):
        checks.check_sequence_parallel(transformer(), mp=2)
    with scenario("dp all-reduce dropped", "paddle.DataParallel", unchanged):
        checks.check_training(transformer(), dp=2)
    sharding = f"{OPTIMIZERS}.dygraph_sharding_optimizer.DygraphShardingOptimizer"
    with scenario("shards not reduced", f"{sharding}.reduce_gradients", nothing):
        checks.check_training(transformer(), sharding=2)
    with scenario("shards not shared", f"{sharding}._sharding_sync_parameters", nothing):
        checks.check_training(transformer(), sharding=2)
    with scenario(
        "tied gradients not summed", f"{FLEET}.meta_parallel.PipelineLayer.allreduce_shared_weight_gradients", nothing
    ):
        checks.check_training(tied_pipeline(), pp=2)
    with scenario("a stage is frozen"):
        checks.check_training(altered(lambda network: setattr(network.parameters()[-1], "trainable", not RANK)), pp=2)


def clip_faults():
    clip = f"{OPTIMIZERS}.hybrid_parallel_optimizer.HybridParallelClipGrad._global_norm"
    with scenario("norm counted twice", clip, norm_counted_twice):
        checks.check_clip_grad(transformer(), mp=2)
    with scenario("norm of one rank", clip, nothing):
        checks.check_clip_grad(transformer(), mp=2)
    with scenario("clip too high"):
        checks.check_clip_grad(transformer(), clip_norm=1e6, mp=2)
    with scenario("clip ignored"):
        pair = replace(transformer(), optimizer=lambda parameters, grad_clip: paddle.optimizer.SGD(0.01, parameters))
        checks.check_clip_grad(pair, mp=2)


def amp_faults():
    for dtype in ("float16", "bfloat16"):
        with scenario(f"{dtype}: overflow kept local", f"{FLEET}.distributed_scaler", unchanged):
            checks.check_amp(transformer(), dtype=dtype, mp=2)
        with scenario(f"{dtype}: not reduced", "gen_tests.frameworks.paddle.cpu.rounding.round_to", lambda _, x: x):
            checks.check_amp(transformer(), dtype=dtype, level="O2", mp=2)
        with scenario(f"{dtype}: all-reduce dropped", f"{FLEET}.layers.mpu.mp_ops._c_identity", unchanged):
            checks.check_amp(transformer(), dtype=dtype, level="O2", mp=2)
    with scenario("scale too large"):
        checks.check_amp(transformer(), loss_scale=2**30, mp=2)


def random_faults():
    for name, pair in {
        "shared seed": seeds(1, 2),
        "global seed by rank": seeds(1 + RANK, 5 + RANK),
        "one seed for both streams": seeds(1, 1 + RANK),
        "seed ignored": replace(transformer(dropout=0.3), seed=nothing),
        "no dropout": transformer(),
    }.items():
        meta_parallel.model_parallel_random_seed(7)
        with scenario(name):
            checks.check_random(pair, mp=2)
    with scenario("never in the tracker", "transformer.stream", lambda is_split: contextlib.nullcontext()):
        checks.check_random(transformer(dropout=0.3), mp=2)
    inside = meta_parallel.get_rng_state_tracker().rng_state
    with scenario("always in the tracker", "transformer.stream", lambda is_split: inside()):
        checks.check_random(transformer(dropout=0.3), mp=2)


def broadcast_faults():
    with scenario("objects left to fleet"):
        checks.check_broadcast(prompted_transformer(), broadcast=unchanged, mp=2)
    with scenario("tensors not sent", f"{FLEET}.meta_parallel.tensor_parallel.broadcast_input_data", nothing):
        checks.check_broadcast(prompted_transformer(), mp=2)


def four_rank_faults():
    with scenario(
        "dp x mp: no dp all-reduce", f"{OPTIMIZERS}.hybrid_parallel_optimizer.fused_allreduce_gradients", nothing
    ):
        checks.check_training(transformer(), dp=2, mp=2)
    with scenario("mp x pp: no backward all-reduce", f"{FLEET}.layers.mpu.mp_ops._c_identity", unchanged):
        checks.check_training(transformer(), mp=2, pp=2)


ON_TWO = (refusals, sound_models, training_faults, clip_faults, amp_faults, random_faults, broadcast_faults)
for scenarios in ON_TWO if SIZE == 2 else [four_rank_faults]:
    scenarios()
write_verdicts()
