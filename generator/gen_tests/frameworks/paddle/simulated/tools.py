"""CUDA's tools. Marks for a profiler have no effect; the rest cannot be stood in for, and is refused by name."""

import importlib
from collections.abc import Callable
from typing import Any, NoReturn

import paddle

from gen_tests.frameworks.paddle.cpu.refusing import lack
from gen_tests.frameworks.paddle.cpu.spellings import supply
from gen_tests.frameworks.paddle.cpu.streams import Stream

_MARKS = ("nvtx_push", "nvtx_pop", "start", "stop", "enable_record_event", "disable_record_event")
_LACKING = {
    "the CUDA runtime": ("cudart", "check_error"),
    "a stream's CUDA handle": ("get_stream_from_external",),
    "memory that processes share": ("ipc_collect",),
    "CUDA's allocator": ("vmm_compact", "memory_summary", "allocate_record_table", "allocate_record_plot"),
}


def lacking(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise lack(what)

    return refuse


def install() -> None:
    core = paddle.base.core
    for mark in _MARKS:
        setattr(core, f"nvprof_{mark}", lambda *label: None)
    for what, names in _LACKING.items():
        supply(**dict.fromkeys(names, lacking(what)))
    for name in ("cuda_stream", "raw_stream", "_as_parameter_", "__cuda_stream__"):
        setattr(Stream, name, property(lacking("a stream's CUDA handle")))
    core.DenseTensor._share_cuda = core.DenseTensor._new_shared_cuda = lacking("memory that processes share")
    core.eager.Tensor._tensor_uva = lacking("unified addressing")
    graphs: Any = importlib.import_module("paddle.device.cuda.graphs")
    graphs.CUDAGraph.__init__ = lacking("CUDA graphs")
