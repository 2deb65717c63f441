"""Where gen_tests is installed, and how to start one of its modules in a new interpreter."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # the start-up hook imports this, and typing would slow every start
if TYPE_CHECKING:
    from pathlib import Path

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
IMPORT_ROOT = os.path.dirname(PACKAGE_FOLDER)
HOOK_FOLDER = os.path.join(PACKAGE_FOLDER, "hook")


def data_folder(name: str) -> Path:
    """`templates` or `cmake`: inside the package once installed, beside `generator` in a checkout."""
    from pathlib import Path

    package = Path(PACKAGE_FOLDER).resolve()
    return package / name if (package / name).is_dir() else package.parents[1] / name


def python_command(module: str, call: str) -> list[str]:
    """Like `python -m`, but a file in the working directory cannot stand in for one of our imports."""
    path = f"sys.path[:] = filter(None, sys.path); sys.path.append({IMPORT_ROOT!r})"
    return [sys.executable, "-c", f"import sys; {path}; import {module} as m; sys.exit(m.{call})"]


def put_hook_on_path() -> None:
    """Called by gen_tests_hook.pth, in a Python whose PYTHONPATH a test has replaced."""
    if HOOK_FOLDER not in sys.path:
        sys.path.insert(0, HOOK_FOLDER)
