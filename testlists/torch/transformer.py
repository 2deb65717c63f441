"""A small transformer, how PyTorch splits it for any mix of degrees, and its ModelPair."""

import functools
import unittest

try:
    import torch
except ModuleNotFoundError:
    raise unittest.SkipTest("PyTorch is not installed; ./dev --frameworks installs it") from None
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, SequenceParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

from gen_tests.checks import ModelPair

VOCABULARY, WIDTH, HEAD_WIDTH, LENGTH, BATCH = 32, 16, 4, 8, 8
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.attention_out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp_norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 2 * WIDTH)
        self.activation = nn.GELU()
        self.down = nn.Linear(2 * WIDTH, WIDTH)

    def attend(self, hidden):
        projections = self.query, self.key, self.value
        heads = (each(hidden).unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for each in projections)
        attended = nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
        return self.attention_out(attended.transpose(1, 2).flatten(2))

    def forward(self, hidden):
        hidden = hidden + self.attend(self.attention_norm(hidden))
        return hidden + self.down(self.activation(self.up(self.mlp_norm(hidden))))


class Transformer(nn.Sequential):
    def __init__(self, blocks):
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        for number in range(blocks):
            self.add_module(f"block_{number}", Block())
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY)


@functools.cache
def device_mesh(dp=1, sharding=1, mp=1, pp=1):
    """The checks hand out the batch's rows by this order of the dimensions."""
    return init_device_mesh(DEVICE, (pp, dp, sharding, mp), mesh_dim_names=("pp", "dp", "sharding", "mp"))


def tensor_parallel_plan(model, splits_sequence):
    between = Shard(1) if splits_sequence else Replicate()
    column = functools.partial(ColwiseParallel, input_layouts=between)
    row = functools.partial(RowwiseParallel, output_layouts=between)
    styles = {"tokens": row(input_layouts=Replicate()), "head": column(output_layouts=Replicate())}
    styles |= {name: column() for name in ("query", "key", "value", "up")}
    styles |= {name: row() for name in ("attention_out", "down")}
    if splits_sequence:
        styles |= {name: SequenceParallel(use_local_output=True) for name in ("attention_norm", "mlp_norm", "norm")}
    return {name: styles[last] for name, _ in model.named_modules() if (last := name.rpartition(".")[2]) in styles}


def parallelized(model, splits_sequence=False, **degrees):
    model, mesh = model.to(DEVICE), device_mesh(**degrees)
    names = [name for name, _ in model.named_children()]
    for number, name in enumerate(names):  # A stage keeps its layers under the twin's names.
        if number * mesh["pp"].size() // len(names) != mesh["pp"].get_local_rank():
            delattr(model, name)
    if "mp" in degrees:
        parallelize_module(model, mesh["mp"], tensor_parallel_plan(model, splits_sequence))
    if "sharding" in degrees or ("dp" in degrees and "mp" in degrees):
        for module in (*(each for each in model if isinstance(each, Block)), model):
            fully_shard(module, mesh=mesh["dp", "sharding"])
    elif "dp" in degrees:
        return DistributedDataParallel(model, process_group=mesh["dp"].get_group())
    return model


def batch(random):
    tokens = random.integers(VOCABULARY, size=(BATCH, LENGTH + 1))
    return tokens[:, :-1], tokens[:, 1:]


def loss(logits, labels):
    return nn.functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())


def transformer(blocks=2, **how):
    return ModelPair(
        parallel=lambda: parallelized(Transformer(blocks), **how),
        twin=lambda: Transformer(blocks),
        batch=batch,
        loss=loss,
    )
