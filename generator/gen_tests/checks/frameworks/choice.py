"""Which framework a check is for."""

import os
import sys

from gen_tests.checks.frameworks.interface import Framework


def framework_in_use() -> Framework:
    """The one that the test has imported. If that is both or neither, the one that the ranks were started for."""
    has_paddle, has_torch = (sys.modules.get(name) is not None for name in ("paddle", "torch"))
    if has_paddle == has_torch:
        has_torch = "PADDLE_TRAINER_ID" not in os.environ and (has_torch or "RANK" in os.environ)
    if has_torch:
        from gen_tests.checks.frameworks.torch.framework import Torch

        return Torch()
    from gen_tests.checks.frameworks.paddle.framework import Paddle

    return Paddle()
