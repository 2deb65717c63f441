"""Which Paddle is installed, and whose devices it can use. An import takes over a second, so its files are read."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping

from gen_tests.base.frozen import dataclass
from gen_tests.base.reading import text_or_blank
from gen_tests.resources.vendors import AMD, NVIDIA, XPU

_VENDOR_BY_VERSION = {"cuda": NVIDIA, "hip": AMD, "xpu": XPU, "xpu_xre": XPU}
# The plug-ins whose device type is not in their library's name.
_DEVICE_TYPES = {"cpu": "custom_cpu", "supa": "SUPA"}


@dataclass(frozen=True)
class Installed:
    folder: str  # that holds the package
    version_file: str  # its text

    @property
    def commit(self) -> str:
        return self._value_of("commit")

    @property
    def title(self) -> str:
        is_a_wheel = any(re.fullmatch(r"paddle.*\.dist-info", name) for name in _entries(self.folder))
        return f"the wheel {self._value_of('full_version')}" if is_a_wheel else f"the build in {self.folder}"

    def _value_of(self, name: str) -> str:
        found = re.search(rf"^{name} *= *['\"](.*)['\"]", self.version_file, re.MULTILINE)
        return found[1] if found else ""


def installed(env: Mapping[str, str]) -> Installed | None:
    for folder in filter(None, (*env.get("PYTHONPATH", "").split(os.pathsep), *sys.path)):
        if text := text_or_blank(os.path.join(folder, "paddle", "version", "__init__.py")):
            return Installed(folder, text)
    return None


def vendors(env: Mapping[str, str]) -> list[str] | None:
    """None without Paddle: the tests then use something else."""
    if not (paddle := installed(env)):
        return None
    plugins = env.get("CUSTOM_DEVICE_ROOT", os.path.join(paddle.folder, "paddle_custom_device"))
    # Paddle prefers a plug-in to what it was compiled for.
    return _device_types(plugins) or _compiled_for(paddle.version_file, paddle.folder)


def _compiled_for(version_file: str, folder: str) -> list[str]:
    versions = dict(re.findall(r"^(\w+)_version *= *['\"]?(\w*)", version_file, re.MULTILINE))
    # Older builds for ROCm show it only in their distribution's name.
    if "hip" not in versions and any(re.match("paddlepaddle_(dcu|rocm)-", name) for name in _entries(folder)):
        return [AMD]
    present = [name for name, version in versions.items() if version not in ("", "False", "None")]
    return list(dict.fromkeys(vendor for name, vendor in _VENDOR_BY_VERSION.items() if name in present))


def _device_types(folder: str) -> list[str]:
    matches = (re.fullmatch(r"libpaddle[-_](?:custom[-_])?([\w-]+)\.(?:so|dylib)", name) for name in _entries(folder))
    names = [match[1].replace("-", "_") for match in matches if match]
    return [_DEVICE_TYPES.get(name, name) for name in names]


def _entries(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
