"""What a user says about the model under test."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gen_tests.checks.frameworks.choice import framework_in_use


def sgd_with_momentum(parameters: Any, grad_clip: Any = None) -> Any:
    return framework_in_use().default_optimizer(parameters, grad_clip)


def seed_streams(number: int) -> None:
    framework_in_use().seed_parallel(number)


@dataclass(frozen=True, kw_only=True)
class ModelPair:
    """A parallel model, the single-process model that it must equal, and how to train them."""

    parallel: Callable[[], Any]
    """Builds this rank's part of the model, once the ranks have met. In PyTorch it also wraps the model."""
    twin: Callable[[], Any]
    """Builds the whole model from plain layers. Its first weights are copied into the parallel one."""
    batch: Callable[[np.random.Generator], tuple[Any, Any]]
    """Draws the inputs and labels of a whole batch. A tuple of inputs is passed as arguments, a dict as keywords."""
    loss: Callable[[Any, Any], Any]
    """The mean loss, from the twin's output and the labels."""
    parallel_loss: Callable[[Any, Any], Any] | None = None
    """The same for the parallel model, where that differs. A `PipelineLayer` or a schedule uses its own `loss_fn`."""
    twin_name: Callable[[str], str] = str
    """The twin's name for a parameter of the parallel model, where the names differ."""
    share: Callable[[str, Any, int, int], Any] | None = None
    """`share(name, whole, rank, ranks)` is that tensor-parallel rank's part of the twin's array; None cuts evenly."""
    optimizer: Callable[..., Any] = sgd_with_momentum
    """Called with the keywords `parameters` and `grad_clip`. In PyTorch it may take just the parameters."""
    seed: Callable[[int], object] = seed_streams
    """Seeds the random streams, before the parallel model is built."""
    configure: Callable[[Any], object] | None = None
    """Changes Paddle's `DistributedStrategy` before `fleet.init`."""
    steps: int = 3
    """Training steps to compare."""
    micro_batches: int = 2
    """The parts into which a pipeline cuts its batch."""
    tolerance: float | None = None
    """The largest error allowed, relative to a tensor's largest element. By default each tensor's noise decides."""

    def __post_init__(self) -> None:
        for name in ("parallel", "twin"):
            if hasattr(getattr(self, name), "named_parameters") and not isinstance(getattr(self, name), type):
                raise TypeError(
                    f"{name} must be a function that builds the model, not the model: each check needs its own"
                )
        for name in ("steps", "micro_batches"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be 1 or more, not {getattr(self, name)}")
        if self.tolerance is not None and not 0 <= self.tolerance < 1:
            raise ValueError(f"tolerance is relative, so it must be at least 0 and below 1, not {self.tolerance}")
