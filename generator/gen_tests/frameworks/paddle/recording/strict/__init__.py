"""Paddle's part in strict mode: its tensors, and its data-parallel models."""

from __future__ import annotations

from typing import Any

from gen_tests.calls.callers import Callers
from gen_tests.calls.membership import Runner
from gen_tests.calls.recorder import Recorder
from gen_tests.frameworks.paddle.recording.strict import buffers, models
from gen_tests.frameworks.paddle.recording.worlds import World
from gen_tests.frameworks.patching import or_stand_down
from gen_tests.strict.recorder import StrictRecorder


def install(paddle: Any, callers: Callers, runner: Runner) -> tuple[Recorder, World]:
    recorder = StrictRecorder(callers, runner, buffers.buffer_of)
    world = World(paddle, recorder)
    with or_stand_down("comparing the replicas of Paddle's models"):
        models.install(recorder, world)
    return recorder, world
