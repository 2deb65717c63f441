"""What a user says about the model under test."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle
from paddle.distributed.fleet.meta_parallel import model_parallel_random_seed


@dataclass(frozen=True, kw_only=True)
class ModelPair:
    """A parallel model, the single-process model that it must equal, and how to train them."""

    parallel: Callable[[], Any]
    """Builds this rank's part of the model. Called after `fleet.init`."""
    twin: Callable[[], Any]
    """Builds the whole model from plain layers. Its first weights are copied into the parallel one."""
    batch: Callable[[np.random.Generator], tuple[Any, Any]]
    """Draws the inputs and labels of a whole batch. A tuple of inputs is passed as arguments, a dict as keywords."""
    loss: Callable[[Any, Any], Any]
    """The mean loss, from the twin's output and the labels."""
    parallel_loss: Callable[[Any, Any], Any] | None = None
    """The same for the parallel model, where that differs. A `PipelineLayer` uses its own `loss_fn`."""
    twin_name: Callable[[str], str] = str
    """The twin's name for a parameter of the parallel model, where the names differ."""
    optimizer: Callable[..., Any] = functools.partial(paddle.optimizer.Momentum, 0.01)  # noqa: RUF009
    """Called with the keywords `parameters` and `grad_clip`."""
    seed: Callable[[int], object] = model_parallel_random_seed
    """Seeds the global random stream and the tracker's, before the parallel model is built."""
    configure: Callable[[Any], object] | None = None
    """Changes the `DistributedStrategy` before `fleet.init`."""
    steps: int = 3
    """Training steps to compare."""
    micro_batches: int = 2
    """The parts into which a pipeline cuts its batch."""
    tolerance: float | None = None
    """The largest error allowed, relative to a tensor's largest element. The default goes by precision."""

    def __post_init__(self) -> None:
        for name in ("parallel", "twin"):
            if isinstance(getattr(self, name), paddle.nn.Layer):
                raise TypeError(
                    f"{name} must be a function that builds the model, not the model: each check needs its own"
                )
        for name in ("steps", "micro_batches"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be 1 or more, not {getattr(self, name)}")
        if self.tolerance is not None and not 0 <= self.tolerance < 1:
            raise ValueError(f"tolerance is relative, so it must be at least 0 and below 1, not {self.tolerance}")
