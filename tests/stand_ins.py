"""What a machine with GPUs would have: NVIDIA's driver, and a framework that is built for them.

Each writes into a folder that goes on PYTHONPATH.
"""

import importlib.util

from support import write

# The real binding, with its own constants and errors, over a pretended driver.
_NVML = """
    exec(open({real!r}).read())
    from types import SimpleNamespace
    GPUS, INIT_ERROR, MODES, USERS = {gpus!r}, {error!r}, {modes!r}, {users!r}
    as_text = str.encode if {is_old} else str

    def nvmlInit():
        if INIT_ERROR:
            raise NVMLError(globals()["NVML_ERROR_" + INIT_ERROR])

    def nvmlShutdown(): pass
    def nvmlDeviceGetCount(): return len(GPUS)
    def nvmlDeviceGetMaxMigDeviceCount(index): return 7
    def nvmlDeviceGetUUID(handle): return as_text(handle if isinstance(handle, str) else f"GPU-{{handle}}abc")
    def nvmlDeviceGetComputeMode(index): return globals()["NVML_COMPUTEMODE_" + MODES.get(index, "DEFAULT")]
    def nvmlSystemGetProcessName(pid): return as_text("/usr/bin/trainer")
    def nvmlDeviceGetComputeRunningProcesses(handle): return processes(handle, "C")
    def nvmlDeviceGetGraphicsRunningProcesses(handle): return processes(handle, "G")

    def processes(handle, wanted):
        users = USERS.get(handle, ())
        return [SimpleNamespace(pid=pid, usedGpuMemory=size << 30) for kind, pid, size in users if wanted in kind]

    def nvmlDeviceGetMemoryInfo(handle):
        return SimpleNamespace(total=80 << 30, used=sum(size for _, _, size in USERS.get(handle, ())) << 30)

    def nvmlDeviceGetHandleByIndex(index):
        if isinstance(GPUS[index], str):
            raise NVMLError(globals()["NVML_ERROR_" + GPUS[index]])
        return index

    def nvmlDeviceGetMigMode(index):
        if GPUS[index] is None:
            raise NVMLError(NVML_ERROR_NOT_SUPPORTED)
        return [1, 1]

    def nvmlDeviceGetMigDeviceHandleByIndex(index, slot):
        if slot >= len(GPUS[index]):
            raise NVMLError(NVML_ERROR_NOT_FOUND)
        return GPUS[index][slot]
"""
_REAL_NVML = importlib.util.find_spec("pynvml").origin
_CPU_BUILD = {"cuda": "False", "hip": None, "xpu_xre": "False"}


def nvml(folder, gpus=(), error="", modes=(), users=(), is_old=False):
    """Each of `gpus` is None for a whole GPU, the UUIDs of its MIG instances, or the name of NVML's error about it.

    `modes` and `users` go by a GPU's index or an instance's UUID. A user is its type as in nvidia-smi, its pid, and
    its GiB out of 80. An old binding answers in bytes.
    """
    facts = {"gpus": list(gpus), "error": error, "modes": dict(modes), "users": dict(users), "is_old": is_old}
    write(folder, {"pynvml.py": _NVML.format(real=_REAL_NVML, **facts)})
    return {"PYTHONPATH": folder, "GEN_TESTS_GPUS": None}


def paddle_build(folder, plugin="", **versions):
    """The folder holds no package, so a test still imports the Paddle that is installed."""
    text = "".join(f"{name}_version  = {version!r}\n" for name, version in (_CPU_BUILD | versions).items())
    write(folder, {"paddle/version/__init__.py": text})
    if plugin:
        write(folder, {f"paddle_custom_device/{plugin}": ""})
    # Importing Paddle in this process has left the variable empty.
    return {"PYTHONPATH": folder, "CUSTOM_DEVICE_ROOT": None}
