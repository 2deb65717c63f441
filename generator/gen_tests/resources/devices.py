"""Which devices a test needs, and where it runs when the machine has those, or has not."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from gen_tests.base.errors import InputError
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.placement import Need, Placement, Refusal
from gen_tests.resources import own_devices, simulated, vendors
from gen_tests.resources.machine import NAMED_BY_HAND, Machine

# What each run type means in Paddle's CI. Any other has one device.
_BY_RUN_TYPE = {"DIST": "2", "GPUPS": "2", "EXCLUSIVE": "all", "HYBRID": "all"}


class Framework(Protocol):
    """What placing a test asks of its adapter."""

    title: str

    @property
    def can_simulate(self) -> bool: ...

    def vendors(self, env: Mapping[str, str]) -> list[str] | None: ...


def mode(env: Mapping[str, str]) -> str:
    value = env.get("GEN_TESTS_DEVICE", "").strip().lower() or "auto"
    if value not in ("auto", "cpu", "gpu", "simulate"):
        raise InputError(f'GEN_TESTS_DEVICE is "{value}"; set it to cpu, gpu, simulate or auto')
    return value


def need_of(gpus: str, ranks: int, labels: list[str], needs_gpu_arch: bool) -> Need:
    run_type = next((label[len("RUN_TYPE=") :] for label in labels if label.startswith("RUN_TYPE=")), "")
    amount = gpus or (str(ranks) if ranks else _BY_RUN_TYPE.get(run_type.partition(":")[0], "1"))
    required = bool(gpus) or needs_gpu_arch
    need = Need(required=required, needs_gpu_build=needs_gpu_arch)
    if amount == "all":
        return replace(need, count=max(ranks, 1), takes_all=True)
    if 0 < float(amount) < 1:
        return replace(need, count=1, share=float(amount))
    return replace(need, count=int(amount))


def place(
    need: Need, machine: Machine, given: list[str] | None, env: Mapping[str, str], framework: Framework
) -> Placement | Refusal:
    """`given` is what CTest handed out. Without a scheduler it is None, and the first devices are taken."""
    wanted = mode(env)
    if need.count == 0:
        return on_cpu(machine)
    if wanted == "simulate" and framework.can_simulate:
        return _on_simulated_gpus(need, env, framework)
    if wanted == "simulate":
        return _without_devices(need, machine, env, framework, f"GPUs cannot be simulated for {framework.title}")
    if wanted == "cpu":
        return _without_devices(need, machine, env, framework, "GEN_TESTS_DEVICE is cpu")
    # A scheduler has said which it leaves out.
    full = [each for each in machine.full if given is None or each in given]
    if given is None:
        given = machine.first_for(need)
    if len(given) < need.count:
        problem = f" ({machine.problem})" if machine.problem else ""
        return _without_devices(need, machine, env, framework, f"this machine has {len(machine.devices)}{problem}")
    devices = own_devices.in_order(list(dict.fromkeys(given)))
    if len(devices) < need.count:
        fix = "give every GPU in the resource file the same slots"
        return Refusal(Outcome.FAILED, f"CTest gave it one device twice; {fix}")
    if trespass := machine.trespass(devices):
        return Refusal(Outcome.FAILED, f"CTest's resource file names {trespass}")
    placed = _on_devices(need, machine, devices, env, framework)
    remark = "; ".join(f"GPU {each} was full: {machine.full[each]}" for each in full)
    return placed if isinstance(placed, Refusal) else replace(placed, remark=remark)


def on_cpu(machine: Machine, why: str = "") -> Placement:
    return Placement(why_cpu=why, env=_confining_to([], machine))


def computing_on(placement: Placement, visible: list[str]) -> Placement:
    # Drivers before R570 let a process use only the first MIG instance that it sees.
    narrowing = vendors.CUDA_VARIABLE if any(map(vendors.is_mig_instance, visible)) else ""
    return replace(placement, visible=visible, narrowing_variable=narrowing)


def resource_id(device: str) -> str:
    """CTest's ids are lower-case words, which a GPU's UUID is not."""
    return device if device.isdigit() else "hex_" + device.encode().hex()


def given_by_ctest(env: Mapping[str, str]) -> list[str]:
    groups = range(int(env.get("CTEST_RESOURCE_GROUP_COUNT") or 0))
    ids = re.findall(r"id:(\w+)", ";".join(env.get(f"CTEST_RESOURCE_GROUP_{group}_GPUS", "") for group in groups))
    return [bytes.fromhex(each[4:]).decode() if each.startswith("hex_") else each for each in ids]


def _without_devices(
    need: Need, machine: Machine, env: Mapping[str, str], framework: Framework, why: str
) -> Placement | Refusal:
    count = f"{need.count} GPU{'s' * (need.count > 1)}"
    if mode(env) == "gpu":
        return Refusal(Outcome.FAILED, f"needs {count}, {why}, and GEN_TESTS_DEVICE is gpu")
    if need.required:
        return _skip(f"needs {count}, {why}", framework)
    if mode(env) != "auto":
        return on_cpu(machine, why)
    placement = on_cpu(machine, f"would use {count}, {why}")
    # A launch() goes by its test: if that has the devices which its row asks for, the machine is not to blame.
    if framework.vendors(env) and variables.DEVICES not in env and variables.SHORTAGE not in env:
        return replace(placement, env=placement.env | {variables.SHORTAGE: f"needs {count}, {why}"})
    return placement


def _on_devices(
    need: Need, machine: Machine, devices: list[str], env: Mapping[str, str], framework: Framework
) -> Placement | Refusal:
    names, confining = ",".join(devices), _confining_to(devices, machine)
    if machine.vendor == vendors.NVIDIA:
        confining[vendors.ORDER_VARIABLE] = env.get(vendors.ORDER_VARIABLE, vendors.NVML_ORDER)
    built_for = framework.vendors(env)
    if built_for is None or machine.vendor in built_for:
        return computing_on(Placement(devices=devices, kind=vendors.kind_of(machine.vendor), env=confining), devices)
    cannot = f"the installed {framework.title} cannot use"
    mismatch = ""
    if built_for:
        mismatch = f": it is built for {vendors.title_of(built_for[0])}, not {vendors.title_of(machine.vendor)}"
    if mode(env) == "gpu":
        return Refusal(Outcome.FAILED, f"{cannot} a GPU{mismatch}, and GEN_TESTS_DEVICE is gpu")
    if need.needs_gpu_build:
        return _skip(f"needs a GPU, and {cannot} one{mismatch}", framework)
    return Placement(devices=devices, why_cpu=f"{cannot} GPU {names}{mismatch}", env=confining)


def _on_simulated_gpus(need: Need, env: Mapping[str, str], framework: Framework) -> Placement | Refusal:
    if framework.vendors(env) != []:
        return Refusal(Outcome.FAILED, f"GEN_TESTS_DEVICE=simulate needs {framework.title}'s CPU build; install that")
    count = max(need.count, simulated.COUNT_FOR_ALL) if need.takes_all else need.count
    visible = [str(index) for index in range(count)]
    told = {vendors.CUDA_VARIABLE: ",".join(visible), NAMED_BY_HAND: "", variables.SIMULATED_GPUS: str(count)}
    return Placement(visible=visible, why_cpu=f"{count} simulated GPU{'s' * (count > 1)}", env=told)


def _skip(reason: str, framework: Framework) -> Refusal:
    return Refusal(Outcome.SKIPPED, f"{reason}; {simulated.HINT}" if framework.can_simulate else reason)


def _confining_to(devices: list[str], machine: Machine) -> dict[str, str]:
    """For a test, and for every launch() inside it."""
    env = machine.showing(devices) | {NAMED_BY_HAND: ",".join(devices)}
    if devices or machine.devices:
        env[variables.DEVICES] = str(own_devices.OwnDevices(machine.vendor, machine.variables, devices))
    return env
