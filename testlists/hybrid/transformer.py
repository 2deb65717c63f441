"""A small transformer, written once for one process and for any mix of degrees, and its ModelPair."""

import contextlib
import functools

import paddle
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import meta_parallel
from paddle.distributed.fleet.utils import sequence_parallel_utils as sequence

from gen_tests.checks import ModelPair

VOCABULARY, WIDTH, HEAD_WIDTH, LENGTH, BATCH = 32, 16, 4, 8, 8

# How a model is split. Between the embedding and the head, activations are [sequence, batch, width].
WHOLE, TENSOR, SEQUENCE = "whole", "tensor", "sequence"


def column_linear(split, inputs, outputs):
    if split == WHOLE:
        return nn.Linear(inputs, outputs)
    layer = sequence.ColumnSequenceParallelLinear if split == SEQUENCE else meta_parallel.ColumnParallelLinear
    return layer(inputs, outputs, has_bias=True, gather_output=False)


def row_linear(split, inputs, outputs):
    if split == WHOLE:
        return nn.Linear(inputs, outputs)
    layer = sequence.RowSequenceParallelLinear if split == SEQUENCE else meta_parallel.RowParallelLinear
    return layer(inputs, outputs, has_bias=True, input_is_parallel=True)


def layer_norm(split):
    norm = nn.LayerNorm(WIDTH)
    if split == SEQUENCE:  # Each rank sees a part of the sequence, so the gradients must be summed.
        for parameter in norm.parameters():
            sequence.mark_as_sequence_parallel_parameter(parameter)
    return norm


def stream(is_split):
    """A split activation needs this rank's own random stream."""
    return meta_parallel.get_rng_state_tracker().rng_state() if is_split else contextlib.nullcontext()


class Embedding(nn.Layer):
    def __init__(self, split):
        super().__init__()
        self.split = split
        self.tokens = (nn.Embedding if split == WHOLE else meta_parallel.VocabParallelEmbedding)(VOCABULARY, WIDTH)

    def forward(self, tokens):
        hidden = self.tokens(tokens.T.contiguous())
        return sequence.ScatterOp.apply(hidden) if self.split == SEQUENCE else hidden


class Block(nn.Layer):
    def __init__(self, split, dropout):
        super().__init__()
        self.split = split
        self.attention_norm = layer_norm(split)
        self.qkv = column_linear(split, WIDTH, 3 * WIDTH)  # Head by head, so that a rank's columns are whole heads.
        self.attention_dropout = nn.Dropout(dropout)
        self.attention_out = row_linear(split, WIDTH, WIDTH)
        self.mlp_norm = layer_norm(split)
        self.up = column_linear(split, WIDTH, 2 * WIDTH)
        self.down = row_linear(split, 2 * WIDTH, WIDTH)
        self.mlp_dropout = nn.Dropout(dropout)

    def attend(self, hidden):
        heads = self.qkv(hidden).reshape([0, 0, -1, 3 * HEAD_WIDTH]).transpose([1, 2, 0, 3])
        query, key, value = heads.split(3, axis=-1)
        weights = nn.functional.softmax(paddle.matmul(query, key, transpose_y=True) * HEAD_WIDTH**-0.5)
        with stream(self.split != WHOLE):
            weights = self.attention_dropout(weights)
        return self.attention_out(paddle.matmul(weights, value).transpose([2, 0, 1, 3]).flatten(2))

    def forward(self, hidden):
        hidden = hidden + self.attend(self.attention_norm(hidden))
        update = self.down(nn.functional.gelu(self.up(self.mlp_norm(hidden))))
        with stream(self.split == SEQUENCE):
            return hidden + self.mlp_dropout(update)


class Head(nn.Layer):
    def __init__(self, split):
        super().__init__()
        self.norm = layer_norm(split)
        self.logits = column_linear(split, WIDTH, VOCABULARY)

    def forward(self, hidden):
        return self.logits(self.norm(hidden)).transpose([1, 0, 2])


def layers(split, dropout, blocks=2):
    return [Embedding(split), *(Block(split, dropout) for _ in range(blocks)), Head(split)]


def whole_loss(logits, labels):
    return nn.functional.cross_entropy(logits.astype("float32"), labels)


def parallel_loss(logits, labels):
    if fleet.get_hybrid_communicate_group().get_model_parallel_world_size() == 1:
        return whole_loss(logits, labels)
    return meta_parallel.ParallelCrossEntropy()(logits.astype("float32"), labels).mean()


def parallel_model(split, dropout, blocks=2):
    groups = fleet.get_hybrid_communicate_group()
    if groups.get_model_parallel_world_size() == 1:
        split = WHOLE
    parts = layers(split, dropout, blocks)
    if groups.get_pipe_parallel_world_size() > 1:  # Names its layers 0, 1, ... as Sequential does.
        return meta_parallel.PipelineLayer(parts, topology=groups.topology(), loss_fn=parallel_loss)
    model = nn.Sequential(*parts)
    sequence.register_sequence_parallel_allreduce_hooks(model, 1, False)
    return model


def batch(random):
    tokens = random.integers(VOCABULARY, size=(BATCH, LENGTH + 1))
    return tokens[:, :-1].copy(), tokens[:, 1:].copy()


def transformer(split=TENSOR, dropout=0.0, blocks=2):
    return ModelPair(
        parallel=functools.partial(parallel_model, split, dropout, blocks),
        twin=lambda: nn.Sequential(*layers(WHOLE, dropout, blocks)),
        batch=batch,
        loss=whole_loss,
        parallel_loss=parallel_loss,
    )


class Prompted(nn.Layer):
    """A model whose inputs hold Python objects beside the tensor, and whose output depends on them all."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens, words, options):
        return self.model(tokens) * len("".join(words)) / options["temperature"]


def prompted_transformer():
    def prompted_batch(random):
        tokens, labels = batch(random)
        words = ["x" * int(length) for length in random.integers(1, 4, size=2)]
        return {"tokens": tokens, "words": words, "options": {"temperature": random.uniform(3, 5)}}, labels

    return ModelPair(
        parallel=lambda: Prompted(parallel_model(TENSOR, 0.0)),
        twin=lambda: Prompted(nn.Sequential(*layers(WHOLE, 0.0))),
        batch=prompted_batch,
        loss=whole_loss,
        parallel_loss=parallel_loss,
    )
