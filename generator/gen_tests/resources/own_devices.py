"""A test's own devices, and what the test means when it names some.

Tests are written for a machine to themselves, so they call their devices 0, 1 and so on.
"""

from __future__ import annotations

from collections.abc import Mapping

from gen_tests.base.frozen import dataclass
from gen_tests.protocol.variables import DEVICES
from gen_tests.resources import vendors


def in_order(devices: list[str]) -> list[str]:
    """A device whose index is also a place in the list takes that place.

    "1" is then one device, whether a test means its second or has read the name from the visibility variable.
    So a name can be translated any number of times, by processes that know nothing of one another.
    """
    places = [str(place) for place in range(len(devices))]
    others = iter(device for device in devices if device not in places)
    return [place if place in devices else next(others) for place in places]


@dataclass(frozen=True)
class OwnDevices:
    vendor: str
    variables: list[str]  # the visibility variables that hold the machine's names for devices
    devices: list[str]  # as in_order() leaves them

    @classmethod
    def named_in(cls, env: Mapping[str, str]) -> OwnDevices | None:
        vendor, _, setting = env.get(DEVICES, "").partition(":")
        variables, _, devices = setting.partition("=")
        return cls(vendor, vendors.split(variables), vendors.split(devices)) if variables else None

    def __str__(self) -> str:
        return f"{self.vendor}:{','.join(self.variables)}={','.join(self.devices)}"

    def device_named(self, name: str) -> str | None:
        if name in self.devices:
            return name
        if vendors.is_index(name):
            return self.devices[int(name)] if int(name) < len(self.devices) else None
        if name.startswith(("GPU-", "MIG-")):
            return next((device for device in self.devices if device.startswith(name)), None)
        return None

    def translate(self, value: str | None) -> list[str]:
        """The devices for a value of a visibility variable. None is a variable that is not set."""
        if value is None or value.strip() == "all":
            return self.devices
        names = _names_in(value)
        found = list(dict.fromkeys(filter(None, map(self.device_named, names))))
        if names and not found:
            # It wants a device, and with none it would pass on the CPU.
            return self.devices[: len(names)]
        return found

    def complaint_about(self, value: str | None) -> str:
        """Blank unless the value names a device that the test does not have."""
        names = _names_in(value or "")
        if len(set(map(self.device_named, names)) - {None}) >= len(set(names)):
            return ""
        count = len(self.devices)
        return f"names GPU {','.join(names)} but was given {count} GPU{'s' * (count != 1)}"


def _names_in(value: str) -> list[str]:
    """As the driver reads it: the list ends at an entry such as -1."""
    names = []
    for name in vendors.split(value):
        if not vendors.is_index(name) and not name.startswith(("GPU-", "MIG-")):
            break
        names.append(name)
    return names
