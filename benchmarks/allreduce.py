"""CustomAllreduce beside gloo's all_reduce and a plain memory copy, on two ranks."""

import argparse
import ctypes
import json
import math
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import paddle
import paddle.distributed as dist

import measure
from gen_tests.checks.allreduce import CustomAllreduce
from gen_tests.checks.allreduce.check import ENGINE_SHAPES
from gen_tests.testing import launch

HEADER = ("dtype", "shape", "gloo µs", "ours µs", "copy µs", "gloo / ours", "gloo / copy", "ours / copy")
SECONDS_PER_TURN = 0.1


def repeat(call: Callable[[], object], count: int) -> None:
    for _ in range(count):
        call()


def calls_per_turn(call: Callable[[], object]) -> int:
    """Every contestant gets turns of one length, which outlast the cold caches and scheduling that the last left."""
    count = paddle.to_tensor([SECONDS_PER_TURN / measure.median_seconds({"call": call}, 15)["call"]])
    dist.broadcast(count, 0)
    return math.ceil(count.item())


def microseconds(reducer: CustomAllreduce, dtype: str, shape: tuple[int, int], rounds: int) -> list[float]:
    """Per call of gloo, of ours, and of the least that any all-reduce must do: one copy of the tensor."""
    tensor = paddle.randn(shape).astype(dtype)
    other = tensor.clone()
    dist.all_reduce(other)
    if (reducer.custom_all_reduce(tensor).numpy() != other.numpy()).any():
        sys.exit(f"{dtype} {shape}: the two all-reduces disagree")
    tensor.zero_()  # Anything else overflows when it is summed again and again.
    copy_arguments = other.data_ptr(), tensor.data_ptr(), int(tensor.size) * tensor.element_size()
    calls = {
        "gloo": partial(dist.all_reduce, tensor),
        "ours": partial(reducer.custom_all_reduce, tensor),
        "copy": partial(ctypes.memmove, *copy_arguments),
    }
    counts = {name: calls_per_turn(call) for name, call in calls.items()}
    turns = {}
    for name, call in calls.items():
        turns[name] = partial(repeat, call, counts[name])
        turns[f"after {name}"] = dist.barrier  # So that nobody is charged for waiting on a rank that lags.
    seconds = measure.median_seconds(turns, rounds)
    return [seconds[name] / counts[name] * 1e6 for name in calls]


def measure_on_this_rank(table: Path, rounds: int) -> None:
    dist.init_parallel_env()
    paddle.seed(dist.get_rank())
    reducer = CustomAllreduce()
    rows = []
    for dtype in ("bfloat16", "float32"):
        for shape in ENGINE_SHAPES:
            gloo, ours, copy = microseconds(reducer, dtype, shape, rounds)
            times = f"{gloo:.0f}", f"{ours:.0f}", f"{copy:.1f}"
            ratios = f"{gloo / ours:.1f}x", f"{gloo / copy:.0f}x", f"{ours / copy:.1f}x"
            rows.append((dtype, "x".join(map(str, shape)), *times, *ratios))
    if dist.get_rank() == 0:
        table.write_text(json.dumps(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds = parser.parse_args().rounds
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.json")
        launch(__file__, ranks=2, args=[str(table), str(rounds)], env={"GEN_TESTS_DEVICE": "cpu"}, timeout=900)
        measure.print_table(HEADER, json.loads(table.read_text()))


if __name__ == "__main__":
    if "PADDLE_TRAINER_ID" in os.environ:
        measure_on_this_rank(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        main()
