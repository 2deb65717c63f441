"""Streams and events. Work on the CPU is done when its call returns, so every stream is finished at once."""

import contextlib
import importlib
import threading
import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import paddle

from gen_tests.frameworks.paddle.cpu.spellings import supply


class Event:
    """Paddle has a class for users and one below it, its `event_base`. This is both."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> None:
        self.device, self.enable_timing = paddle.CPUPlace(), enable_timing
        self._recorded_at: float | None = None

    @property
    def event_base(self) -> "Event":
        return self

    def record(self, stream: "Stream | None" = None) -> None:
        _expect(Stream, current_stream() if stream is None else stream)
        self._recorded_at = time.perf_counter()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        return None

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds. CUDA refuses the same events."""
        _expect(Event, end_event)
        if self._recorded_at is None or end_event._recorded_at is None:
            raise RuntimeError("elapsed_time needs two events that have been recorded")
        if not (self.enable_timing and end_event.enable_timing):
            raise RuntimeError("elapsed_time needs two events that were made with enable_timing=True")
        return 1000 * (end_event._recorded_at - self._recorded_at)


class Stream:
    """Also its own `stream_base`."""

    def __new__(cls, device: object = None, priority: int = 2, stream_base: "Stream | None" = None) -> "Stream":
        if stream_base is not None:
            _expect(Stream, stream_base)
            return stream_base
        return super().__new__(cls)

    def __init__(self, device: object = None, priority: int = 2, stream_base: "Stream | None" = None) -> None:
        self.device = self.place = paddle.CPUPlace()

    @property
    def stream_base(self) -> "Stream":
        return self

    def wait_event(self, event: Event) -> None:
        _expect(Event, event)

    def wait_stream(self, stream: "Stream") -> None:
        _expect(Stream, stream)

    def record_event(self, event: Event | None = None) -> Event:
        event = Event() if event is None else event
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        return None


def _expect(kind: type, given: object) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"expected {kind.__name__}, not {type(given).__name__}")


_default, _for_communication = Stream(), Stream()
_chosen = threading.local()


def current_stream(device: object = None) -> Stream:
    return getattr(_chosen, "stream", _default)


def set_stream(stream: Stream) -> Stream:
    _expect(Stream, stream)
    previous, _chosen.stream = current_stream(), stream
    return previous


@contextlib.contextmanager
def stream_guard(stream: Stream | None = None) -> Iterator[None]:
    previous = set_stream(current_stream() if stream is None else stream)
    try:
        yield
    finally:
        set_stream(previous)


def install() -> None:
    supply(Stream=Stream, Event=Event, current_stream=current_stream, set_stream=set_stream)
    supply(stream_guard=stream_guard, StreamContext=stream_guard, stream=stream_guard)
    supply(synchronize=lambda device=None: None)
    core = paddle.base.core
    core.CUDAStream, core.CUDAEvent = Stream, Event
    core.eager.Tensor._record_stream = lambda tensor, *stream: None
    if hasattr(core, "ProcessGroupGloo"):
        core.ProcessGroupGloo.get_stream = lambda group, place: _for_communication
        core.ProcessGroupGloo.set_outer_wait = lambda group, waits: None
    with contextlib.suppress(ModuleNotFoundError):  # DualPipe is new in Paddle 3.1.
        dualpipe: Any = importlib.import_module("paddle.distributed.fleet.meta_parallel.dualpipev")
        # It takes its events from DeepEP, which only a GPU build has.
        passed = SimpleNamespace(current_stream_wait=lambda: None)
        dualpipe.deep_ep = dualpipe.deep_ep or SimpleNamespace(get_event_from_custom_stream=lambda stream: passed)
