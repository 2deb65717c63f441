"""Keeping what torch.compile would keep in the machine's temporary folder, since each test's own is removed.

TORCHINDUCTOR_CACHE_DIR would not do. The precompiled headers ignore it, and they take most of the time on a CPU.
"""

from __future__ import annotations

import functools
import os
import re
import sys
import tempfile
from typing import Any

from gen_tests.base.after_import import once_imported
from gen_tests.frameworks.patching import or_stand_down
from gen_tests.protocol import current, recorder, variables

_MODULE = "torch._inductor.runtime.cache_dir_utils"
# Inductor puts the folder into its compiler's command line without quotes.
_BREAKS_A_COMMAND = re.compile(r"[\s'\"\\]")


def install() -> None:
    once_imported(_MODULE, _move_the_default)
    once_imported("torch._inductor.compile_fx", _say_if_not_kept)


def _move_the_default() -> None:
    module: Any = sys.modules[_MODULE]
    with or_stand_down("keeping the cache of torch.compile"):
        usual = module.default_cache_dir

        @functools.wraps(usual)
        def default_cache_dir() -> Any:
            folder = _lasting_folder()
            if not folder or _BREAKS_A_COMMAND.search(folder):
                return usual()
            return os.path.join(folder, os.path.basename(usual()))

        module.default_cache_dir = default_cache_dir


def _say_if_not_kept() -> None:
    if _BREAKS_A_COMMAND.search(_lasting_folder()):
        recorder.note("the default cache of torch.compile is not kept, since the build tree's path needs quotes")


def _lasting_folder() -> str:
    """Blank if the test has chosen another temporary folder, as it may do to start from an empty cache."""
    temporary, _, lasting = current.env_at_start.get(variables.CACHE, "").partition(os.pathsep)
    return lasting if lasting and os.path.abspath(temporary) == tempfile.gettempdir() else ""
