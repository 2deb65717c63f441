"""Which devices this machine offers to tests, and how a process is shown only some of them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import field

from gen_tests.base.errors import InputError
from gen_tests.base.frozen import dataclass
from gen_tests.protocol.placement import Need
from gen_tests.resources import nvidia, vendors
from gen_tests.resources.own_devices import OwnDevices
from gen_tests.resources.vendors import AMD, CUDA_VARIABLE, HIP_VARIABLE, NVIDIA, OPENCL_VARIABLE, ROCR_VARIABLE, XPU

NAMED_BY_HAND = "GEN_TESTS_GPUS"


@dataclass(frozen=True, kw_only=True)
class Machine:
    vendor: str = NVIDIA
    devices: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=lambda: [CUDA_VARIABLE])  # that name them; the first decides
    inner_variables: list[str] = field(default_factory=list)  # that count within what those leave visible
    allocation: list[str] | None = None  # the names that the variables allowed; None if they were not set
    problem: str = ""  # why it may have devices that are not among these
    full: dict[str, str] = field(default_factory=dict)  # those of the devices that another job fills, and its name
    exclusive: list[str] = field(default_factory=list)  # those that serve one process at a time

    @property
    def preferred(self) -> list[str]:
        """The devices that are not full, if there are any."""
        return [device for device in self.devices if device not in self.full] or self.devices

    def is_too_full_for(self, need: Need) -> bool:
        """Whether the need can be met, but not from the preferred devices. To leave it unmet would hide a failure."""
        count = len(self.first_for(need))
        return count >= need.count and count > len(self.preferred)

    def first_for(self, need: Need) -> list[str]:
        """What a job takes if no scheduler tells it."""
        return self.devices if need.takes_all else sorted(self.devices, key=self.full.__contains__)[: need.count]

    def showing(self, devices: list[str]) -> dict[str, str]:
        """The environment of a process that sees only these."""
        places = ",".join(map(str, range(len(devices))))
        return dict.fromkeys(self.variables, ",".join(devices)) | dict.fromkeys(self.inner_variables, places)

    def trespass(self, devices: list[str]) -> str:
        """Blank if all of these lie within the allocation."""
        outside = [each for each in devices if self.allocation is not None and each not in self.allocation]
        if not outside:
            return ""
        allowed = ",".join(self.allocation or []) or "none"
        return f"GPU {','.join(outside)}, but {self.variables[0]} allows {allowed}; name only those, or unset it"


def discover(env: Mapping[str, str], built_for: Sequence[str] = ()) -> Machine:
    """`built_for` has the vendors whose devices the tests' frameworks can use."""
    by_hand = _named_by_hand(env)
    if own := OwnDevices.named_in(env):
        return _inside_a_test(env, own, by_hand)
    driver = nvidia.Driver() if by_hand == [] else nvidia.ask()
    vendor = _vendor(env, driver, built_for)
    variables, inner_variables = _variables(env, vendor)
    visible = _within_rocr(env, variables[0], _listed(env[variables[0]])) if variables[0] in env else None
    if vendor == NVIDIA:
        found = driver.devices if visible is None else _nvidia_devices(driver, visible)
    else:
        found = visible or []
    devices = found if by_hand is None else by_hand
    nvidias = devices if vendor == NVIDIA else []
    # In another order, we cannot tell which GPU a number means.
    is_our_order = env.get(vendors.ORDER_VARIABLE, vendors.NVML_ORDER) == vendors.NVML_ORDER
    machine = Machine(
        vendor=vendor,
        devices=devices,
        variables=variables,
        inner_variables=inner_variables,
        allocation=None if visible is None else list(dict.fromkeys([*visible, *found])),
        problem=driver.problem if vendor == NVIDIA and by_hand is None else "",
        full={each: who for each in nvidias if by_hand is None and is_our_order and (who := driver.holder_of(each))},
        exclusive=[each for each in nvidias if _may_be_exclusive(driver, each, is_our_order)],
    )
    if trespass := machine.trespass(machine.devices):
        raise InputError(f"{NAMED_BY_HAND} names {trespass}")
    return machine


def vendor_of(env: Mapping[str, str], built_for: Sequence[str]) -> str:
    return _vendor(env, nvidia.ask(), built_for)


def _inside_a_test(env: Mapping[str, str], own: OwnDevices, by_hand: list[str] | None) -> Machine:
    """A launch() stays within its test's devices, and within what the test has made of its variables since."""
    variables, inner_variables = _variables(env, own.vendor)
    visible = _within_rocr(env, variables[0], own.translate(env.get(variables[0])))
    named = own.devices if by_hand is None else own.translate(",".join(by_hand))
    devices = [each for each in visible if each in named]
    return Machine(vendor=own.vendor, devices=devices, variables=variables, inner_variables=inner_variables)


def _named_by_hand(env: Mapping[str, str]) -> list[str] | None:
    if NAMED_BY_HAND not in env:
        return None
    devices = vendors.split(env[NAMED_BY_HAND])
    if len(set(devices)) < len(devices) or not all(map(_is_a_name, devices)):
        raise InputError(f'{NAMED_BY_HAND} is "{env[NAMED_BY_HAND]}"; name each device once, as in 0,1,2,3')
    return devices


def _vendor(env: Mapping[str, str], driver: nvidia.Driver, built_for: Sequence[str]) -> str:
    """The driver and the build know best. A variable decides only where neither has anything to say."""
    for vendor in built_for:
        is_here = driver.is_present if vendor == NVIDIA else vendors.is_named_in(env, vendor)
        if is_here and not (vendor == AMD and driver.is_present and _is_slurms_copy(env)):
            return vendor
    if driver.is_present:
        return NVIDIA
    if built_for:
        return built_for[0]
    return next((vendor for vendor in (AMD, XPU) if vendors.is_named_in(env, vendor)), NVIDIA)


def _is_slurms_copy(env: Mapping[str, str]) -> bool:
    return ROCR_VARIABLE in env and env[ROCR_VARIABLE] == env.get(CUDA_VARIABLE)


def _variables(env: Mapping[str, str], vendor: str) -> tuple[list[str], list[str]]:
    """Those that name the machine's devices, and those that count within them."""
    are_set = [name for name in vendors.variables_of(vendor) if name in env]
    if vendor != AMD:
        first = are_set[0] if are_set else vendors.usual_variable(vendor)
        return [first, *(name for name in are_set[1:] if env[name] == env[first])], []
    # HIP takes its own variable, or else CUDA's, and counts within what ROCr has left. Launchers read CUDA's.
    of_hip = [HIP_VARIABLE, CUDA_VARIABLE] if env.get(HIP_VARIABLE) else [CUDA_VARIABLE]
    if ROCR_VARIABLE not in env and are_set:
        return of_hip, []
    return [ROCR_VARIABLE], [*of_hip, OPENCL_VARIABLE] if OPENCL_VARIABLE in env else of_hip


def _within_rocr(env: Mapping[str, str], variable: str, listed: list[str]) -> list[str]:
    """What HIP leaves of the devices that `variable` lists, if that is ROCr's."""
    inner = env.get(HIP_VARIABLE) or env.get(CUDA_VARIABLE)
    # A scheduler that gives both the same list means the same devices by them.
    if variable != ROCR_VARIABLE or not inner or inner == env.get(variable):
        return listed
    return [listed[int(each)] for each in _listed(inner, len(listed)) if vendors.is_index(each)]


def _nvidia_devices(driver: nvidia.Driver, visible: list[str]) -> list[str]:
    names = _listed(",".join(visible), len(driver.gpus))
    return list(dict.fromkeys(device for name in names for device in driver.devices_named(name)))


def _may_be_exclusive(driver: nvidia.Driver, device: str, is_our_order: bool) -> bool:
    return any(gpu and gpu.is_exclusive for gpu in ([driver.gpu_named(device)] if is_our_order else driver.gpus))


def _listed(value: str, count: int | None = None) -> list[str]:
    """As a driver reads its variable: the list ends at the first entry that is no device."""
    devices: list[str] = []
    for each in vendors.split(value):
        is_too_high = count is not None and vendors.is_index(each) and int(each) >= count
        if not _is_a_name(each) or is_too_high or each in devices:
            break
        devices.append(each)
    return devices


def _is_a_name(text: str) -> bool:
    return re.fullmatch(r"[0-9]{1,9}|(GPU|MIG)-[\w/-]+", text) is not None
