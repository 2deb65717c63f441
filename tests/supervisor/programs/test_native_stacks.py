import shutil
import subprocess
import sys

import pytest

from gen_tests.supervisor import native_stacks

# Any process may then trace it, also where the system allows that to ancestors only.
SLEEPER = "import ctypes, time; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); print(); time.sleep(999)"


@pytest.mark.parametrize("tool", ["eu-stack", "gdb", None])
def test_either_tool_will_do(tool, tmp_path, monkeypatch):
    if tool:
        (tmp_path / tool).symlink_to(shutil.which(tool) or pytest.skip(f"needs {tool}"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with subprocess.Popen([sys.executable, "-uc", SLEEPER], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        stack = native_stacks.of([process.pid], 100)[process.pid]
        process.kill()
    assert ("Py_BytesMain" if tool else "install elfutils or gdb") in stack
