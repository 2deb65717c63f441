"""PyTorch's part in strict mode: its tensors, its other ways to wait, and DDP."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gen_tests.calls.callers import Callers
from gen_tests.calls.membership import Runner
from gen_tests.frameworks.patching import or_stand_down
from gen_tests.frameworks.torch.recording import hooks
from gen_tests.frameworks.torch.recording.operators import Operators
from gen_tests.frameworks.torch.recording.strict import buffers, models
from gen_tests.frameworks.torch.recording.strict.waits import StrictWaits
from gen_tests.strict.delays import delays
from gen_tests.strict.recorder import StrictRecorder


def install(torch: Any, callers: Callers, runner: Runner) -> None:
    recorder = StrictRecorder(callers, runner, buffers.buffer_of)
    operators = Operators(torch, recorder, StrictWaits(torch, recorder))
    operators.install()
    with or_stand_down("comparing the replicas of PyTorch's models"):
        models.install(recorder, operators.worlds)
    with or_stand_down("holding a rank back before torch.save"):
        hooks.wrap(torch, torch.serialization, "_open_zipfile_writer", _opening_a_file)


def _opening_a_file(open_writer: Callable[..., Any]) -> Callable[..., Any]:
    """It does that from C++, unheard by Python's audit hooks."""

    def wrapper(file: object, *args: Any) -> Any:
        delays.before_touching(file)
        return open_writer(file, *args)

    return wrapper
