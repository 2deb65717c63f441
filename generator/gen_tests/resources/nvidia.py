"""What NVIDIA's driver says of its GPUs, through NVML.

Several distributions install a module called pynvml, and any of them may hide ours. The older ones answer in bytes,
and lack some functions and constants.
"""

from __future__ import annotations

import os
from dataclasses import field
from typing import Any

from gen_tests.base.frozen import dataclass
from gen_tests.base.wording import some

_FULL_ABOVE = 0.5  # of a device's memory
_VERSION_MISMATCH = 18  # NVML_ERROR_LIB_RM_VERSION_MISMATCH


@dataclass(frozen=True)
class Gpu:
    uuid: str = ""  # blank if the driver will not say
    instances: list[str] | None = None  # the UUIDs of its MIG instances; None unless MIG is on
    is_faulty: bool = False
    is_exclusive: bool = False  # it serves one process at a time
    holders: dict[str, str] = field(default_factory=dict)  # in words, by the UUID of what is full: it, or an instance


@dataclass(frozen=True)
class Driver:
    """Empty where there is none."""

    gpus: list[Gpu] = field(default_factory=list)  # by index. Those that we may not use have none, as for CUDA
    problem: str = ""  # blank if every GPU works

    @property
    def is_present(self) -> bool:
        return bool(self.gpus or self.problem)

    @property
    def devices(self) -> list[str]:
        return [device for index in range(len(self.gpus)) for device in self.devices_named(str(index))]

    def gpu_named(self, name: str) -> Gpu | None:
        """By its index, or by its UUID, which may be cut short."""
        if name.isdigit():
            return self.gpus[int(name)] if int(name) < len(self.gpus) else None
        return next((gpu for gpu in self.gpus if gpu.uuid.startswith(name)), None)

    def devices_named(self, name: str) -> list[str]:
        """What a test can be given of that GPU."""
        gpu = self.gpu_named(name)
        if not gpu:
            is_out_of_reach = self.problem and name.startswith("GPU-")
            return [name] if self.gpus and not is_out_of_reach else []
        if gpu.is_faulty:
            return []
        if gpu.instances is not None:
            return gpu.instances
        # CUDA counts otherwise than NVML once a GPU is divided, lost or forbidden.
        indices_agree = not self.problem and all(each.instances is None for each in self.gpus)
        return [name if indices_agree else gpu.uuid or name]

    def holder_of(self, device: str) -> str:
        """Blank unless the device is full."""
        uuid = gpu.uuid if (gpu := self.gpu_named(device)) else device
        return next((each.holders[uuid] for each in self.gpus if uuid in each.holders), "")


def ask() -> Driver:
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            return _survey(pynvml)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        if error.value in (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED):
            return Driver()
        return Driver(problem=f'NVML says "{_wording(pynvml, error)}"')


def _survey(nvml: Any) -> Driver:
    gpus, problems = [], []
    for index in range(nvml.nvmlDeviceGetCount()):
        handle = None
        try:
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            gpus.append(_gpu(nvml, handle))
            if gpus[-1].is_faulty:
                problems.append(f'the compute mode of GPU {index} is "Prohibited"')
        except nvml.NVMLError as error:
            is_forbidden = error.value == nvml.NVML_ERROR_NO_PERMISSION
            # A container may be allowed to compute on a GPU that it may not ask about, but not without a handle.
            if error.value == nvml.NVML_ERROR_NOT_SUPPORTED or (is_forbidden and handle is not None):
                gpus.append(Gpu())
                continue
            problems.append(f'NVML says "{_wording(nvml, error)}" of GPU {index}')
            if not is_forbidden:
                gpus.append(Gpu(is_faulty=True))
    return Driver(gpus, ", ".join(problems))


def _gpu(nvml: Any, handle: object) -> Gpu:
    uuid, instances = _uuid(nvml, handle), _instances(nvml, handle)
    mode = _answer_if_any(nvml, "nvmlDeviceGetComputeMode", handle) if instances is None else None
    is_exclusive = mode in (nvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS, nvml.NVML_COMPUTEMODE_EXCLUSIVE_THREAD)
    handles = {uuid: handle} if instances is None else instances
    return Gpu(
        uuid,
        None if instances is None else list(instances),
        is_faulty=mode == nvml.NVML_COMPUTEMODE_PROHIBITED,
        is_exclusive=is_exclusive,
        holders={name: text for name, each in handles.items() if (text := _holder(nvml, each, is_exclusive))},
    )


def _instances(nvml: Any, handle: object) -> dict[str, object] | None:
    """Their handles, by UUID."""
    if not hasattr(nvml, "nvmlDeviceGetMigMode"):
        return None
    try:
        current_mode, _ = nvml.nvmlDeviceGetMigMode(handle)
    except nvml.NVMLError as error:
        if error.value in (nvml.NVML_ERROR_NOT_SUPPORTED, nvml.NVML_ERROR_FUNCTION_NOT_FOUND):
            return None
        raise
    if current_mode != nvml.NVML_DEVICE_MIG_ENABLE:
        return None
    found = {}
    for slot in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        try:
            instance = nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)
            found[_uuid(nvml, instance)] = instance
        except nvml.NVMLError as error:
            is_empty_or_not_ours = error.value in (nvml.NVML_ERROR_NOT_FOUND, nvml.NVML_ERROR_NO_PERMISSION)
            if not is_empty_or_not_ours:
                raise
    return found


def _holder(nvml: Any, handle: object, is_exclusive: bool) -> str:
    """Who fills the device; blank if nobody does. Neither a display counts, nor the caller of a launch()."""
    computing = _bytes_by_pid(nvml, "nvmlDeviceGetComputeRunningProcesses", handle)
    drawing = _bytes_by_pid(nvml, "nvmlDeviceGetGraphicsRunningProcesses", handle)
    excused = sum(size for pid, size in drawing.items() if pid not in computing) + computing.pop(os.getpid(), 0)
    memory = _answer_if_any(nvml, "nvmlDeviceGetMemoryInfo", handle)
    if memory and memory.used - excused > memory.total * _FULL_ABOVE:
        how = f"{memory.used / 2**30:.1f} of its {memory.total / 2**30:.1f} GiB are held"
    elif is_exclusive and computing:
        how = "it is held in exclusive mode"
    else:
        return ""
    largest_first = sorted(computing, key=computing.__getitem__, reverse=True)
    who = some([_process_title(nvml, pid) for pid in largest_first], 2)
    return f"{how} by {who or 'a process that NVML does not show here'}"


def _bytes_by_pid(nvml: Any, question: str, handle: object) -> dict[int, int]:
    return {each.pid: each.usedGpuMemory or 0 for each in _answer_if_any(nvml, question, handle) or ()}


def _process_title(nvml: Any, pid: int) -> str:
    name = os.fsdecode(_answer_if_any(nvml, "nvmlSystemGetProcessName", pid) or "")
    return f"{os.path.basename(name)} pid {pid}".lstrip()


def _uuid(nvml: Any, handle: object) -> str:
    return os.fsdecode(nvml.nvmlDeviceGetUUID(handle))


def _answer_if_any(nvml: Any, question: str, subject: object) -> Any:
    """For what we can do without, and some GPUs, containers and pairs of binding and driver do not tell."""
    try:
        return getattr(nvml, question)(subject)
    except Exception:  # the binding also raises errors that are no NVMLError, as for a driver older than itself
        return None


def _wording(nvml: Any, error: Any) -> str:
    # These are nvidia-smi's words, which users know and can look up. The binding has its own.
    if error.value == _VERSION_MISMATCH:
        return "Driver/library version mismatch"
    try:
        return str(error)
    except nvml.NVMLError:  # it asks the library for the words of a code that it does not know
        return f"error {error.value}"
