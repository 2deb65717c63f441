"""Test modules that misuse each kind of asynchronous call in strict/inputs/calls/."""

from pathlib import Path

HELPERS = {path.name: path.read_text() for path in (Path(__file__).parent / "strict/inputs/calls").glob("*.py")}
_COMMON = (
    *("all_reduce", "broadcast", "reduce", "all_gather", "all_gather_into_tensor", "gather", "scatter"),
    *("reduce_scatter", "reduce_scatter_tensor", "all_to_all", "message", "batch_of_messages"),
)
KINDS = {"paddle": _COMMON, "torch": (*_COMMON, "coalesced", "functional", "barrier")}
# The kinds that lack the buffer for a fault.
_LACKING = {
    "read_early": ("barrier",),
    "input_written": ("barrier", "all_reduce", "coalesced"),
    "output_written": ("barrier",),
}


def kinds_for(framework, fault):
    return [kind for kind in KINDS[framework] if kind not in _LACKING.get(fault, ())]


def module(framework, fault, kinds):
    cases = "".join(f"def test_{kind}(): planted.{fault}('{kind}')\n" for kind in kinds)
    return f"import {framework}  # first, for a warm start\nimport planted\n{cases}"
