"""Records Paddle's calls. The wrappers go on after the CPU patches, so they see the call that was asked for.

methods.py  the calls that Python makes
reducer.py  those of DataParallel, which C++ makes
native.py   what else C++ does, and is only known to have happened
streams.py  the waits that need no task
worlds.py   the world and its groups
strict/     what strict mode adds
"""

from __future__ import annotations

import os
import sys

from gen_tests.frameworks.recording import link
from gen_tests.protocol import strictness

# The innermost of these on the way from the user's line has made the call.
_MAKERS = {
    "paddle.distributed.parallel": "DataParallel's",
    "paddle.distributed.fleet.meta_parallel.pp_utils": "the pipeline's",
    "paddle.distributed.fleet.meta_parallel.pipeline_parallel": "the pipeline's",
    "paddle.distributed.fleet.meta_parallel.sharding": "sharding's",
    "paddle.distributed.fleet.layers.mpu": "tensor parallelism's",
    "paddle.distributed.fleet": "fleet's",
    "paddle.distributed.auto_parallel": "auto parallel's",
    "paddle.distributed.flex_checkpoint": "the checkpoint's",
    "paddle.incubate": "paddle.incubate's",
}


def install() -> None:
    """Safe before a fork: it opens nothing, and does not ask which rank this is."""
    paddle = sys.modules["paddle"]
    linked = link(paddle, _MAKERS)
    if not linked or not hasattr(paddle.base.core, "create_or_get_global_tcp_store"):  # It needs WITH_DISTRIBUTE.
        return
    from gen_tests.calls.recorder import Recorder
    from gen_tests.frameworks.paddle.recording import methods, native, reducer, streams
    from gen_tests.frameworks.paddle.recording.worlds import World

    if strictness.is_on(os.environ):
        from gen_tests.frameworks.paddle.recording import strict

        recorder, world = strict.install(paddle, *linked)
    else:
        recorder = Recorder(*linked)
        world = World(paddle, recorder)
    for part in (methods, native, reducer, streams):
        part.install(paddle, recorder, world)
    world.install()  # last, since the others record nothing without a world
