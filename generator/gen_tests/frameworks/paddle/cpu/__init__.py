"""Primitives that Paddle lacks on the CPU, so that its real `fleet` layers run there. See docs/simulate.md."""

import importlib
import os
import warnings
from collections.abc import Callable

from gen_tests.frameworks.patching import or_stand_down
from gen_tests.resources import simulated

__all__ = ["apply", "is_wanted"]

_TESTED_VERSION = "3.3"
_applied = False


def is_wanted() -> bool:
    if simulated.is_on():
        return True
    return os.environ.get("PADDLE_DISTRI_BACKEND") == "gloo" and os.environ.get("GEN_TESTS_CPU_PATCHES") != "0"


def apply(note: Callable[[str], None]) -> None:
    """Patch Paddle, once, unless it runs on an accelerator. `note` is told where a GPU would act otherwise.

    Safe before a fork: it starts no thread, opens no connection and does not ask which rank this is.
    """
    global _applied
    import paddle

    on_cpu = os.environ.get("PADDLE_DISTRI_BACKEND") == "gloo" or paddle.get_device() == "cpu"
    if _applied or not on_cpu:
        return
    _applied = True
    if not paddle.__version__.startswith(f"{_TESTED_VERSION}."):
        warnings.warn(
            f"the CPU patches are tested with Paddle {_TESTED_VERSION}, and this is {paddle.__version__}", stacklevel=2
        )

    patches: dict[str, list[object]] = {} if simulated.is_on() else {"amp": [note]}  # Simulated GPUs have their own.
    patches |= {"device": [], "kernels": [], "norms": [], "streams": []}
    if hasattr(paddle.base.core, "ProcessGroupGloo"):  # Absent from builds made with WITH_GLOO=OFF.
        patches |= {"collectives": [note], "point_to_point": [], "rendezvous": [], "shutdown": [], "meshes": []}
    for name, arguments in patches.items():
        with or_stand_down(f"the CPU patches of {name}"):
            importlib.import_module(f"{__name__}.{name}").install(*arguments)
