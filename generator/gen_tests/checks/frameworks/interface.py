"""What each framework adds to the comparison."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gen_tests.base.wording import and_more
from gen_tests.checks.degrees import Degrees, Position
from gen_tests.checks.numbers.errors import Array

Tensor = Any
Layer = Any
Undo = Callable[[], object]

_PROBLEMS_SHOWN = 8


@dataclass(frozen=True)
class Precision:
    dtype: str = "float32"
    level: str = ""  # of automatic mixed precision; blank without it
    loss_scale: float = 1

    @property
    def has_dynamic_scale(self) -> bool:
        return self.dtype == "float16"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How one model is trained."""

    optimizer: Callable[..., Any]
    loss: Callable[[Any, Any], Any]
    precision: Precision = Precision()
    clip_norm: float | None = None
    clip: Callable[[list[Tensor], float], object] | None = None
    micro_batches: int = 1
    casts_weights: bool = False
    """Whether all weights compute in half precision, and not only those that AMP would cast."""


class Shard(NamedTuple):
    """The part that this rank holds of a tensor that knows its own layout."""

    whole_shape: tuple[int, ...]
    indices: NDArray[np.intp]  # into the flattened whole


class Trainer(ABC):
    """Trains one model, and keeps the gradients that its optimizer applies."""

    gradients: dict[str, Array]
    """What the last step applied: after communication, unscaling and clipping. A sharded rank applies a part."""
    model: Any
    optimizer: Any
    unclipped_norm = 0.0
    """The twin's global norm in the last step, if it was asked to clip."""
    casts_weights = False
    """Whether the parallel model computes with half-precision weights of its own accord, as FSDP can."""
    takes_clipping = True
    """False if the optimizer has ignored the clipping that it was given."""

    @abstractmethod
    def step(self, inputs: Any, labels: Any) -> float | None:
        """Return the loss, if this rank knows it."""

    @abstractmethod
    def overflowing(self, among: Iterable[str]) -> contextlib.AbstractContextManager[object]:
        """While this lasts, at least one of these parameters gets a gradient that is not finite."""

    @abstractmethod
    def loss_scale(self) -> float: ...

    @abstractmethod
    def has_plain_updates(self) -> bool:
        """Whether an update is linear in the gradients, as SGD's is and Adam's is not."""

    def gradient_factor(self) -> float:
        """The factor that the next backward pass carries, and that is taken out before the update."""
        return self.loss_scale()

    def forward_passes(self) -> list[tuple[object, str]]:
        """The methods, by owner and name, that run one micro-batch forward. A layer that runs elsewhere recomputes."""
        return [(self, "forward")]


class Framework(ABC):
    title: str
    options_of_checks: tuple[str, ...] = ()
    """Those that only one framework has."""

    # The ranks.

    @abstractmethod
    def world_size(self) -> int:
        """Known before any rank communicates."""

    @abstractmethod
    def rank(self) -> int: ...

    @abstractmethod
    def start(self, degrees: Degrees, micro_batches: int, rows: int, configure: Any) -> Position:
        """Form the groups. `rows` is the size of a micro-batch, or 0 where the batch is not cut."""

    @abstractmethod
    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, on every rank."""

    @abstractmethod
    def is_on_cpu(self) -> bool: ...

    @abstractmethod
    def why_unsupported(self, precision: Precision) -> str | None: ...

    def require_none(
        self, problems: Iterable[str], step: int | None = None, error: type[Exception] = AssertionError
    ) -> None:
        """Raise on every rank if any rank has a problem, so that none is left waiting in a collective."""
        raise_problems(self.gather(list(problems)), step, error)

    # Random numbers.

    @abstractmethod
    def seed_twin(self, number: int) -> None: ...

    @abstractmethod
    def seed_parallel(self, number: int) -> None: ...

    @abstractmethod
    def random_state(self) -> Any: ...

    @abstractmethod
    def set_random_state(self, state: Any) -> None: ...

    # Tensors.

    @abstractmethod
    def is_tensor(self, value: object) -> bool: ...

    @abstractmethod
    def as_input(self, leaf: Any) -> Any:
        """A tensor on this rank's device, for an array of numbers. Anything else stays as it is."""

    @abstractmethod
    def as_array(self, tensor: Tensor) -> Array:
        """A copy of this rank's part, in float32 unless that would lose something."""

    @abstractmethod
    def assign(self, tensor: Tensor, part: Array) -> None: ...

    @abstractmethod
    def copy(self, tensor: Tensor) -> Tensor | None:
        """Of this rank's part, on its device and outside the graph. None if the tensor has no memory."""

    @abstractmethod
    def version(self, tensor: Tensor) -> int:
        """It rises when the tensor is changed in place."""

    @abstractmethod
    def on_gradient(self, tensor: Tensor, listen: Callable[[Tensor], None]) -> Undo | None:
        """None if the tensor takes no gradient."""

    @abstractmethod
    def map_leaves(self, change: Callable[[Any], Any], nest: Any) -> Any: ...

    @abstractmethod
    def leaves(self, nest: Any) -> list[Any]: ...

    def shard(self, tensor: Tensor) -> Shard | None:
        return None

    def dtype_name(self, tensor: Tensor) -> str:
        return str(tensor.dtype).rpartition(".")[2]

    # Models. A network is what `parallel()` or `twin()` has returned.

    @abstractmethod
    def is_network(self, network: object) -> bool: ...

    @abstractmethod
    def layers(self, network: Any) -> dict[str, Layer]:
        """Those that can take hooks, by name. The network's own name is blank."""

    @abstractmethod
    def parameters(self, network: Any) -> dict[str, Tensor]:
        """A tied one is there under each of its names."""

    @abstractmethod
    def buffers(self, network: Any) -> dict[str, Tensor]:
        """Those that a checkpoint would hold."""

    @abstractmethod
    def on_call(
        self, layer: Layer, before: Callable[[dict[Any, Any]], None], after: Callable[[Any], None]
    ) -> list[Undo]:
        """`before` gets the arguments, by position or keyword, and `after` the result."""

    # Training.

    @abstractmethod
    def default_optimizer(self, parameters: Any, grad_clip: Any) -> Any: ...

    @abstractmethod
    def twin_trainer(self, network: Any, recipe: Recipe) -> Trainer: ...

    @abstractmethod
    def parallel_trainer(self, network: Any, recipe: Recipe, degrees: Degrees, holders: Mapping[str, int]) -> Trainer:
        """`holders` counts, for each parameter, the copies that the ranks have of this rank's part."""

    @abstractmethod
    def save(self, model: Any, optimizer: Any, folder: Path) -> None: ...

    @abstractmethod
    def load(self, model: Any, optimizer: Any, folder: Path) -> None: ...

    @contextlib.contextmanager
    def as_in_a_new_process(self) -> Iterator[None]:
        """Around the whole life of a model that saves a checkpoint, and of the one that loads it."""
        yield


def raise_problems(by_rank: list[list[str]], step: int | None, error: type[Exception]) -> None:
    """Each rank's first problems come first."""
    when = "" if step is None else f"step {step}, "
    found = sorted(
        (order, rank, problem) for rank, theirs in enumerate(by_rank) for order, problem in enumerate(theirs)
    )
    lines = [f"{when}rank {rank}: {problem}" for _, rank, problem in found[:_PROBLEMS_SHOWN]]
    if lines:
        raise error("\n".join([*lines, *and_more(len(found), _PROBLEMS_SHOWN)]))


def call(network: Any, inputs: Any) -> Any:
    args, kwargs = as_arguments(inputs)
    return network(*args, **kwargs)


def as_arguments(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(inputs, dict):
        return (), inputs
    return inputs if isinstance(inputs, tuple) else (inputs,), {}


def is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc"


def first_names(parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each tied parameter once."""
    names: dict[int, str] = {}
    return {name: each for name, each in parameters.items() if names.setdefault(id(each), name) == name}


def require_mean(loss: Tensor) -> None:
    if not hasattr(loss, "backward"):
        raise TypeError(f"the loss is a {type(loss).__name__}; return a tensor")
    if np.prod(loss.shape) != 1:
        raise ValueError(f"the loss has the shape {list(loss.shape)}; return its mean")
