"""The fourteen bugs, each planted in the Paddle transformer of testlists/hybrid. Its layer 3 is its third block."""

import itertools
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[2] / "testlists" / "hybrid"))

import paddle
import paddle.distributed as dist
import transformer as example
from bugs import only_if, planted, try_all
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet.layers.mpu import mp_ops
from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.hybrid_parallel_optimizer import HybridParallelClipGrad

from gen_tests import checks

BLOCKS = 4
PADDING = 0


def nothing(model):
    pass


def pair(both=nothing, parallel=nothing, blocks=BLOCKS):
    """`both` changes the twin too."""
    sound = example.transformer(blocks=blocks)

    def build(make, *changes):
        model = make()
        for change in changes:
            change(model)
        return model

    return replace(sound, twin=lambda: build(sound.twin, both), parallel=lambda: build(sound.parallel, both, parallel))


def groups():
    return fleet.get_hybrid_communicate_group()


def after_wrapping(change):
    wrap = fleet.distributed_model

    def wrap_and_change(model):
        wrapped = wrap(model)
        change(model)
        return wrapped

    return mock.patch.object(fleet, "distributed_model", wrap_and_change)


def renew_weight(layer):
    old = layer.weight
    layer.weight = layer.create_parameter(old.shape, default_initializer=nn.initializer.Assign(old.numpy()))
    layer.weight.is_distributed = old.is_distributed
    return old


@planted(1, r"\S+")
def clipping_on_one_rank(has_bug):
    clip = HybridParallelClipGrad._dygraph_clip

    def clip_on_first_rank(self, pairs):
        unclipped = [(parameter, gradient.clone()) for parameter, gradient in pairs]
        clipped = clip(self, pairs)
        return unclipped if groups().get_model_parallel_rank() else clipped

    with only_if(has_bug, mock.patch.object(HybridParallelClipGrad, "_dygraph_clip", clip_on_first_rank)):
        checks.check_clip_grad(pair(), mp=2)


@planted(2, r"\S+")
def wrapper_bypassed(has_bug):
    with only_if(has_bug, mock.patch.object(paddle.DataParallel, "forward", lambda self, x: self._layers(x))):
        checks.check_training(pair(), dp=2)


@planted(3, r"3\.up\.weight")
def replaced_after_wrapping(has_bug):
    optimizers = []

    def optimizer(**arguments):
        optimizers.append(paddle.optimizer.SGD(0.01, **arguments))
        return optimizers[-1]

    def renew(model):
        old, own = renew_weight(model[3].up), optimizers[-1]
        own._parameter_list[:] = [model[3].up.weight if each is old else each for each in own._parameter_list]

    def configure(strategy):
        strategy.find_unused_parameters = True

    with only_if(has_bug, after_wrapping(renew)):
        checks.check_training(replace(pair(), optimizer=optimizer, configure=configure), dp=2)


@planted(4, r"3\.up\.weight")
def stale_optimizer(has_bug):
    with only_if(has_bug, after_wrapping(lambda model: renew_weight(model[3].up))):
        checks.check_training(pair(), mp=2)


@planted(5, r"4\.down")  # A forward pass has 13, so this is the ninth of step 8.
def zeros_now_and_then(has_bug):
    calls, all_reduce = itertools.count(1), mp_ops._mp_allreduce

    def lossy(*args, **kwargs):
        return all_reduce(*args, **kwargs) * (next(calls) != 100)

    with only_if(has_bug, mock.patch.object(mp_ops, "_mp_allreduce", lossy)):
        checks.check_training(replace(pair(blocks=6), steps=8), mp=2)


class VocabularyParallel(nn.Embedding):
    def __init__(self, has_bug):
        super().__init__(example.VOCABULARY // 2, example.WIDTH)
        self.has_bug, self.weight.is_distributed = has_bug, True

    def forward(self, tokens):
        own = tokens - groups().get_model_parallel_rank() * self.weight.shape[0]
        is_own = (own > 0 if self.has_bug else own >= 0) & (own < self.weight.shape[0])
        partial = super().forward(own * is_own.astype(own.dtype)) * is_own.astype("float32").unsqueeze(-1)
        return mp_ops._mp_allreduce(partial, group=groups().get_model_parallel_group())


@planted(6, r"0\.tokens")
def wrong_mask(has_bug):
    checks.check_training(pair(parallel=lambda model: setattr(model[0], "tokens", VocabularyParallel(has_bug))), mp=2)


@planted(7, r"3\.mlp_norm\.\w+")
def norm_not_summed(has_bug):
    sound = example.transformer(example.SEQUENCE, blocks=BLOCKS)

    def parallel():
        model = sound.parallel()
        if has_bug:
            model[3].mlp_norm = nn.LayerNorm(example.WIDTH)
        return model

    checks.check_sequence_parallel(replace(sound, parallel=parallel), mp=2)


@planted(8, r"3\.down\.bias")
def initialised_by_rank(has_bug):
    def initialise(model):
        with example.stream(is_split=True):
            model[3].down.bias.set_value(paddle.randn([example.WIDTH]) * 0.02)
        model[3].down.bias.is_distributed = has_bug  # Fleet broadcasts only what is not marked as split.

    checks.check_training(pair(parallel=initialise), mp=2)


class OwnNorm(nn.LayerNorm):
    def __init__(self, has_bug):
        super().__init__(example.WIDTH)
        self.has_bug = has_bug

    def forward(self, hidden):
        centred = hidden - hidden.mean(-1, keepdim=True)
        scale = paddle.rsqrt(centred.square().mean(-1, keepdim=True) + self._epsilon)
        return centred * (scale.detach() if self.has_bug else scale) * self.weight + self.bias


@planted(9, r"3\.mlp_norm")
def wrong_backward(has_bug):
    checks.check_training(pair(parallel=lambda model: setattr(model[3], "mlp_norm", OwnNorm(has_bug))), mp=2)


class TiedLogits(nn.Layer):
    def __init__(self, embedding):
        super().__init__()
        self.weight = embedding.weight

    def forward(self, hidden):
        return paddle.matmul(hidden, self.weight, transpose_y=True)


@planted(10, r"(0\.tokens|5\.logits)\.weight")
def untied(has_bug):
    def tie(model):
        model[-1].logits = TiedLogits(model[0].tokens)

    def untie(model):
        renew_weight(model[-1].logits)

    checks.check_training(pair(both=tie, parallel=untie if has_bug else nothing), dp=2)


@planted(11)
def own_count_of_tokens(has_bug):
    def padded_batch(random):
        tokens, labels = example.batch(random)
        labels[:3, 2:] = PADDING
        return tokens, labels

    def loss(logits, labels):
        return nn.functional.cross_entropy(logits, labels, ignore_index=PADDING)

    def parallel_loss(logits, labels):
        count = (labels != PADDING).astype("float32").sum()
        dist.all_reduce(total := count.clone())
        return loss(logits, labels) * (1 if has_bug else count * 2 / total)

    checks.check_training(replace(pair(), batch=padded_batch, loss=loss, parallel_loss=parallel_loss), dp=2)


class Balanced(nn.Layer):
    """Divides by the root mean square of each token's features, which tensor-parallel ranks hold in parts."""

    group = None

    def forward(self, hidden):
        mean_square = hidden.detach().square().mean(-1, keepdim=True)
        if self.group:
            dist.all_reduce(mean_square, group=self.group)
            mean_square /= self.group.nranks
        return hidden * mean_square.rsqrt()


@planted(12, r"3\.up\.1", ranks=4)
def wrong_group(has_bug):
    def balance(model):
        model[3].up = nn.Sequential(model[3].up, Balanced())

    def split(model):
        model[3].up[1].group = groups().get_data_parallel_group() if has_bug else groups().get_model_parallel_group()

    checks.check_training(pair(both=balance, parallel=split), dp=2, mp=2)


@planted(13)
def replicas_counted_twice(has_bug):
    def sum_both(self, split, replicated):
        dist.all_reduce(split)
        dist.all_reduce(replicated)

    with only_if(has_bug, mock.patch.object(HybridParallelClipGrad, "_global_norm", sum_both)):
        checks.check_clip_grad(pair(), mp=2)


@planted(14, r"3\.mlp_dropout")
def recomputed_with_other_masks(has_bug):
    def add_dropout(model):
        model[3].mlp_dropout = nn.Dropout(0.1)

    def recompute(model):
        forward = model[3].forward
        model[3].forward = lambda hidden: fleet.utils.recompute(forward, hidden, preserve_rng_state=not has_bug)

    checks.check_training(pair(both=add_dropout, parallel=recompute), mp=2)


if __name__ == "__main__":
    try_all()
