"""The fourteen bugs, each planted in the PyTorch transformer of testlists/torch."""

import itertools
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[2] / "testlists" / "torch"))

import torch
import torch.distributed as dist
import transformer as example
from bugs import only_if, planted, try_all
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel

from gen_tests import checks

BLOCKS = 4
IGNORED = -100


def nothing(model):
    pass


def pair(both=nothing, before=nothing, after=nothing, blocks=BLOCKS, **how):
    """`both` changes the twin too. `before` and `after` change the parallel model, around its splitting."""

    def twin():
        both(model := example.Transformer(blocks))
        return model

    def parallel():
        before(model := twin())
        after(model := example.parallelized(model, **how))
        return model

    return replace(example.transformer(), twin=twin, parallel=parallel)


def clip(parameters, clip_norm, scales_here=True, counts_replicas=True):
    split = [each.grad.to_local() for each in parameters if is_split(each)]
    replicated = [as_local(each.grad) for each in parameters if not is_split(each)]
    squares = sum(each.square().sum() for each in split + replicated * counts_replicas)
    dist.all_reduce(squares)
    for gradient in (split + replicated) * scales_here:
        gradient.mul_(clip_norm / squares.sqrt().clamp(min=clip_norm))


def is_split(parameter):
    return isinstance(parameter, DTensor) and parameter.placements[0].is_shard()


def as_local(tensor):
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def check_clipping(**options):
    def clip_without_graph(parameters, clip_norm):
        with torch.no_grad():
            clip(parameters, clip_norm, **options)

    checks.check_clip_grad(pair(mp=2), clip=clip_without_graph, mp=2)


@planted(1, r"\S+")
def clipping_on_one_rank(has_bug):
    is_first = example.device_mesh(mp=2).get_rank() == 0
    check_clipping(scales_here=is_first or not has_bug, counts_replicas=is_first)


@planted(2, r"\S+")
def wrapper_bypassed(has_bug):
    with only_if(has_bug, mock.patch.object(DistributedDataParallel, "forward", lambda self, x: self.module(x))):
        checks.check_training(pair(dp=2), dp=2)


@planted(3, r"block_2\.up\.weight")
def replaced_after_wrapping(has_bug):
    def parallel():
        model = DistributedDataParallel(example.Transformer(BLOCKS).to(example.DEVICE), find_unused_parameters=True)
        if has_bug:
            model.module.block_2.up.weight = nn.Parameter(model.module.block_2.up.weight.detach().clone())
        return model

    checks.check_training(replace(pair(), parallel=parallel), dp=2)


@planted(4, r"block_2\.\S+")
def stale_optimizer(has_bug):
    stale = []

    def optimizer(parameters):
        if has_bug and isinstance(parameters[0], DTensor):  # Not the twin's.
            parameters = [each for each in parameters if not hasattr(each, "is_new")] + stale
        return torch.optim.SGD(parameters, 0.01)

    def mark(model):
        for parameter in model.block_2.parameters():
            parameter.is_new = True

    models = pair(before=lambda model: stale.extend(model.block_2.parameters()), after=mark, sharding=2)
    checks.check_training(replace(models, optimizer=optimizer), sharding=2)


@planted(5, r"block_3\.down")  # A forward pass has 13, so this is the ninth of step 8.
def zeros_now_and_then(has_bug):
    calls, all_reduce = itertools.count(1), functional.all_reduce

    def lossy(*args, **kwargs):
        total = all_reduce(*args, **kwargs)
        is_forward = torch._C._current_graph_task_id() == -1
        return total * 0 if is_forward and next(calls) == 100 else total

    with only_if(has_bug, mock.patch.object(functional, "all_reduce", lossy)):
        checks.check_training(replace(pair(blocks=6, mp=2), steps=8), mp=2)


class SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(context, partial):
        dist.all_reduce(total := partial.clone())
        return total

    @staticmethod
    def backward(context, gradient):
        return gradient


class VocabularyParallel(nn.Embedding):
    def __init__(self, has_bug):
        super().__init__(example.VOCABULARY // 2, example.WIDTH, device=example.DEVICE)
        self.has_bug = has_bug

    def forward(self, tokens):
        own = tokens - dist.get_rank() * self.num_embeddings
        is_own = (own > 0 if self.has_bug else own >= 0) & (own < self.num_embeddings)
        return SumOverRanks.apply(super().forward(own * is_own) * is_own.unsqueeze(-1))


@planted(6, "tokens")
def wrong_mask(has_bug):
    checks.check_training(pair(after=lambda model: setattr(model, "tokens", VocabularyParallel(has_bug)), mp=2), mp=2)


@planted(7, r"block_2\.mlp_norm\.\w+")
def norm_not_summed(has_bug):
    def left_out_of_the_plan(model):
        if has_bug:
            model.block_2.mlp_norm = nn.LayerNorm(example.WIDTH, device=example.DEVICE)

    checks.check_sequence_parallel(pair(after=left_out_of_the_plan, splits_sequence=True, mp=2), mp=2)


@planted(8, r"block_2\.mlp_norm\.weight")
def initialised_by_rank(has_bug):
    def initialise(model):
        generator = torch.Generator().manual_seed(dist.get_rank() * has_bug)
        nn.init.normal_(model.block_2.mlp_norm.weight, 1, 0.02, generator)

    checks.check_training(pair(before=initialise, mp=2), mp=2)


class OwnNorm(nn.LayerNorm):
    def __init__(self, has_bug):
        super().__init__(example.WIDTH)
        self.has_bug = has_bug

    def forward(self, hidden):
        scale = torch.rsqrt(hidden.var(-1, correction=0, keepdim=True) + self.eps)
        centred = hidden - hidden.mean(-1, keepdim=True)
        return centred * (scale.detach() if self.has_bug else scale) * self.weight + self.bias


@planted(9, r"block_2\.mlp_norm")
def wrong_backward(has_bug):
    checks.check_training(pair(before=lambda model: setattr(model.block_2, "mlp_norm", OwnNorm(has_bug)), mp=2), mp=2)


@planted(10, r"(tokens|head)\.weight")
def untied(has_bug):
    def tie(model):
        model.head.weight = model.tokens.weight

    # Splitting gives each of the two layers a new weight.
    checks.check_training(pair(both=tie, after=nothing if has_bug else tie, mp=2), mp=2)


@planted(11)
def own_count_of_tokens(has_bug):
    def padded_batch(random):
        tokens, labels = example.batch(random)
        labels = labels.copy()
        labels[:3, 2:] = IGNORED
        return tokens, labels

    def parallel_loss(logits, labels):
        count = (labels != IGNORED).sum()
        dist.all_reduce(total := count.clone())
        return example.loss(logits, labels) * (1 if has_bug else count * 2 / total)

    checks.check_training(replace(pair(dp=2), batch=padded_batch, parallel_loss=parallel_loss), dp=2)


class Balanced(nn.Module):
    """Divides by the root mean square of each token's features, which tensor-parallel ranks hold in parts."""

    def __init__(self, group=None):
        super().__init__()
        self.group = group

    def forward(self, hidden):
        mean_square = hidden.detach().square().mean(-1, keepdim=True)
        if self.group:
            dist.all_reduce(mean_square, group=self.group)
            mean_square /= self.group.size()
        return nn.functional.gelu(hidden * mean_square.rsqrt())


@planted(12, r"block_2\.activation", ranks=4)
def wrong_group(has_bug):
    def balance(model, group=None):
        model.block_2.activation = Balanced(group)

    def split(model):
        balance(model, example.device_mesh(dp=2, mp=2).get_group("dp" if has_bug else "mp"))

    checks.check_training(pair(both=balance, before=split, dp=2, mp=2), dp=2, mp=2)


@planted(13)
def replicas_counted_twice(has_bug):
    check_clipping(counts_replicas=has_bug or example.device_mesh(mp=2).get_rank() == 0)


@planted(14, r"block_2\.attention_norm\.1")
def recomputed_with_other_masks(has_bug):
    def add_dropout(model):
        model.block_2.attention_norm = nn.Sequential(model.block_2.attention_norm, nn.Dropout(0.1))

    def recompute(model):
        model.block_2 = checkpoint_wrapper(model.block_2, preserve_rng_state=not has_bug)

    checks.check_training(pair(both=add_dropout, after=recompute, mp=2), mp=2)


if __name__ == "__main__":
    dist.init_process_group("nccl" if example.DEVICE == "cuda" else "gloo")
    try_all()
    dist.destroy_process_group()
