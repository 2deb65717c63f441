"""Who makes devices, and the variables by which each one's runtime is told which of them a process may see."""

from __future__ import annotations

from collections.abc import Mapping

# Any other vendor is the device type of a framework's plug-in, such as npu.
NVIDIA = "nvidia"
AMD = "amd"
XPU = "xpu"

CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"
ROCR_VARIABLE = "ROCR_VISIBLE_DEVICES"
HIP_VARIABLE = "HIP_VISIBLE_DEVICES"
OPENCL_VARIABLE = "GPU_DEVICE_ORDINAL"
# CUDA numbers the fastest GPU first, unless it is told to number them as NVML and nvidia-smi do.
ORDER_VARIABLE = "CUDA_DEVICE_ORDER"
NVML_ORDER = "PCI_BUS_ID"

_OWN_VARIABLES = {
    NVIDIA: (CUDA_VARIABLE,),
    AMD: (ROCR_VARIABLE, HIP_VARIABLE),
    XPU: ("XPULINK_VISIBLE_DEVICES", "XPU_VISIBLE_DEVICES"),
    "npu": ("ASCEND_RT_VISIBLE_DEVICES",),
    "gcu": ("TOPS_VISIBLE_DEVICES",),
}
_TITLES = {NVIDIA: "NVIDIA", AMD: "AMD", XPU: "XPU"}


def variables_of(vendor: str) -> list[str]:
    """The one that decides comes first. Most runtimes fall back on CUDA's."""
    return list(dict.fromkeys([*_own_variables(vendor), CUDA_VARIABLE]))


def usual_variable(vendor: str) -> str:
    return _own_variables(vendor)[-1]


def is_named_in(env: Mapping[str, str], vendor: str) -> bool:
    """That is no proof of its devices: Slurm sets NVIDIA's and AMD's variables for any GPU."""
    return any(env.get(name) for name in _own_variables(vendor))


def is_visibility_variable(name: str) -> bool:
    return name.endswith("_VISIBLE_DEVICES") or name == OPENCL_VARIABLE


def kind_of(vendor: str) -> str:
    """What frameworks call its devices."""
    return "gpu" if vendor in (NVIDIA, AMD) else vendor


def title_of(vendor: str) -> str:
    return _TITLES.get(vendor, vendor)


def split(value: str) -> list[str]:
    return [each.strip() for each in value.split(",") if each.strip()]


def is_index(device: str) -> bool:
    return device.isascii() and device.isdigit()


def is_mig_instance(device: str) -> bool:
    return device.startswith("MIG-")


def _own_variables(vendor: str) -> tuple[str, ...]:
    return _OWN_VARIABLES.get(vendor, (f"{vendor.upper()}_VISIBLE_DEVICES",))
