"""The variables that load libraries of ours into a job's processes. Each library takes itself out of them again."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence


def variables_for(libraries: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """To be called on the host of those processes, by one that outlives them."""
    if not libraries:
        return {}
    return {
        # After the user's, which may wrap the same functions and expect to be called first.
        "LD_PRELOAD": ":".join(filter(None, [env.get("LD_PRELOAD"), *map(_loadable, libraries)])),
        # ASan refuses to start behind another library, in case that one replaces malloc. Ours do not.
        "ASAN_OPTIONS": ":".join(filter(None, ["verify_asan_link_order=0", env.get("ASAN_OPTIONS")])),
    }


def _loadable(library: str) -> str:
    """The loader splits its list at spaces and colons, and knows no quoting."""
    if " " not in library and ":" not in library:
        return library
    return f"/proc/{os.getpid()}/fd/{os.open(library, os.O_RDONLY)}"
