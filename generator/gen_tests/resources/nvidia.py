"""What NVIDIA's driver says of its GPUs, through NVML."""

from __future__ import annotations

from dataclasses import field
from typing import Any

from gen_tests.base.frozen import dataclass


@dataclass(frozen=True)
class Gpu:
    uuid: str = ""  # blank if the driver will not say
    instances: list[str] | None = None  # the UUIDs of its MIG instances; None unless MIG is on
    is_faulty: bool = False


@dataclass(frozen=True)
class Driver:
    """Empty where there is none."""

    gpus: list[Gpu] = field(default_factory=list)  # by index
    problem: str = ""

    @property
    def is_present(self) -> bool:
        return bool(self.gpus or self.problem)

    @property
    def devices(self) -> list[str]:
        return [device for index in range(len(self.gpus)) for device in self.devices_named(str(index))]

    def devices_named(self, name: str) -> list[str]:
        """What a test can be given of the GPU with this index or UUID, which may be cut short."""
        matches = [gpu for gpu in self.gpus if gpu.uuid.startswith(name)]
        if name.isdigit():
            matches = self.gpus[int(name) : int(name) + 1]
        if not matches:
            return [name] if self.gpus else []
        gpu = matches[0]
        if gpu.is_faulty:
            return []
        if gpu.instances is not None:
            return gpu.instances
        # CUDA counts otherwise than NVML once a GPU is divided or lost.
        indices_agree = all(each.instances is None and not each.is_faulty for each in self.gpus)
        return [name if indices_agree else gpu.uuid or name]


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
        try:
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            gpus.append(Gpu(nvml.nvmlDeviceGetUUID(handle), _instances(nvml, handle)))
        except nvml.NVMLError as error:
            # A container may be allowed to compute on a GPU that it may not ask about.
            is_faulty = error.value not in (nvml.NVML_ERROR_NO_PERMISSION, nvml.NVML_ERROR_NOT_SUPPORTED)
            gpus.append(Gpu(is_faulty=is_faulty))
            if is_faulty:
                problems.append(f'NVML says "{_wording(nvml, error)}" of GPU {index}')
    return Driver(gpus, ", ".join(problems))


def _instances(nvml: Any, handle: object) -> list[str] | None:
    try:
        current_mode, _ = nvml.nvmlDeviceGetMigMode(handle)
    except nvml.NVMLError as error:
        if error.value in (nvml.NVML_ERROR_NOT_SUPPORTED, nvml.NVML_ERROR_FUNCTION_NOT_FOUND):
            return None
        raise
    if current_mode != nvml.NVML_DEVICE_MIG_ENABLE:
        return None
    found = []
    for slot in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        try:
            found.append(nvml.nvmlDeviceGetUUID(nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)))
        except nvml.NVMLError as error:
            is_empty_or_not_ours = error.value in (nvml.NVML_ERROR_NOT_FOUND, nvml.NVML_ERROR_NO_PERMISSION)
            if not is_empty_or_not_ours:
                raise
    return found


def _wording(nvml: Any, error: Any) -> str:
    # These are nvidia-smi's words, which users know and can look up. The binding has its own.
    if error.value == nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "Driver/library version mismatch"
    try:
        return str(error)
    except nvml.NVMLError:  # it asks the library for the words of a code that it does not know
        return f"error {error.value}"
