"""What test authors import."""

from __future__ import annotations

import os
import unittest
from collections.abc import Mapping, Sequence
from typing import TypeVar

from gen_tests.buildtree.result import Result
from gen_tests.parity import Command, Script, assert_parity
from gen_tests.supervisor.entry import client

__all__ = [
    "Command",
    "Script",
    "TestMultipleAccelerators",
    "TestMultipleWithGloo",
    "assert_parity",
    "launch",
    "matrix_value",
]

# unittest leaves this module's frames out of a failure's traceback.
__unittest = True

_Value = TypeVar("_Value", str, int, float, bool)
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def launch(
    script: str | os.PathLike[str],
    ranks: int = 2,
    args: Sequence[object] = (),
    env: Mapping[str, object] | None = None,
    timeout: float | None = None,
    framework: str | None = None,
) -> Result:
    """Run a script as `ranks` ranks, on the test's devices or else the CPU.

    `framework` is paddle, torch or mpi; by default that of the test's row, or else paddle.
    Raises AssertionError if a rank fails, dies or outlasts `timeout` seconds, and
    unittest.SkipTest if the script defines tests but runs none.
    """
    client.check_ranks(ranks)
    if isinstance(args, str):
        raise TypeError(f"args is the string {args!r}; pass a list of arguments")
    client.check_timeout(timeout)
    client.check_framework(framework)
    path = client.find_script(script)
    result = client.run_script(path, ranks, args, env=env, timeout=timeout, framework=framework or "")
    return client.raise_unless_passed(result)


def matrix_value(key: str, kind: type[_Value] = str) -> _Value:  # type: ignore[assignment]
    """This test's value for a key of its row's `matrix`, as a str, int, float or bool."""
    variable = f"GEN_TESTS_MATRIX_{key.upper()}"
    if variable not in os.environ:
        raise LookupError(f"{variable} is not set; run the test through ctest, with {key} in its matrix column")
    text = os.environ[variable]
    try:
        return kind(_BOOLEANS[text.lower()]) if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise ValueError(f"the matrix value {key}={text} is no {kind.__name__}") from None


class TestMultipleAccelerators(unittest.TestCase):
    """Stands in for Paddle's class of this name, but also runs where there is no accelerator."""

    def run_mnist_2accelerators(
        self,
        target_file_name: str,
        allocator_strategy: str = "auto_growth",
        need_envs: Mapping[str, object] = {},
        accelerator_type: str | None = None,
    ) -> None:
        env: dict[str, object] = {"FLAGS_allocator_strategy": allocator_strategy}
        if allocator_strategy == "auto_growth":
            env["FLAGS_fraction_of_gpu_memory_to_use"] = "0.1"
        script = client.find_script(target_file_name)
        env |= need_envs
        result = client.run_script(script, 2, env=env, device_kind=accelerator_type or "", framework="paddle")
        client.raise_unless_passed(result)


class TestMultipleWithGloo(unittest.TestCase):
    """Stands in for Paddle's class of this name."""

    def run_mnist_2cpu(self, target_file_name: str) -> None:
        launch(target_file_name, env={"GEN_TESTS_DEVICE": "cpu"}, framework="paddle")
