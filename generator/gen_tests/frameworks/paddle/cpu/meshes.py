"""Distributed tensors on a part of the ranks, and every change of their placements.

Paddle's CPU build crashes on a rank that is outside a tensor's mesh, and has no kernels to move one. meshes.cc supplies
both. It is compiled when a test first makes a mesh, once for each build tree.
"""

import atexit
import contextlib
import ctypes
import fcntl
import functools
import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import paddle

from gen_tests.base.files import folders_above
from gen_tests.buildtree import paths
from gen_tests.frameworks.paddle import store
from gen_tests.frameworks.paddle.cpu.refusing import lack
from gen_tests.frameworks.patching import require
from gen_tests.protocol import recorder, variables
from gen_tests.resources import simulated

_SOURCE = Path(__file__).with_suffix(".cc")


@contextlib.contextmanager
def folder_to_keep_it_in() -> Iterator[str]:
    """Held against the other ranks and tests, so that one compiles and the rest wait."""
    above = folders_above(os.environ.get(variables.FOLDER, ""))
    in_build_tree = next((each for each in above if each == paths.state_folder(os.path.dirname(each))), None)
    with contextlib.ExitStack() as stack:
        home = (
            in_build_tree or os.environ.get(variables.LIVE_FOLDER) or stack.enter_context(tempfile.TemporaryDirectory())
        )
        folder = os.path.join(home, "compiled")
        os.makedirs(folder, exist_ok=True)
        fcntl.flock(stack.enter_context(open(os.path.join(folder, "lock"), "w")), fcntl.LOCK_EX)
        yield folder


def load(wheel: Path) -> ctypes.CDLL:
    command = [*shlex.split(os.environ.get("CXX") or "c++"), "-std=c++17", "-shared", "-fPIC", "-w", str(_SOURCE)]
    command += [f"-I{wheel / 'include'}", f"-L{wheel / 'libs'}", "-lphi_core", "-lcommon", "-ldl", "-Wl,--no-undefined"]
    key = hashlib.sha256(_SOURCE.read_bytes() + repr((command, paddle.version.commit)).encode()).hexdigest()[:16]
    with folder_to_keep_it_in() as folder:
        library = os.path.join(folder, f"meshes-{key}.so")
        if not os.path.exists(library):
            # Not the rank's environment, or the compiler would be taken for one more rank.
            env = {name: os.environ[name] for name in ("PATH", "TMPDIR", "LD_LIBRARY_PATH") if name in os.environ}
            subprocess.run([*command, "-o", f"{library}.new"], env=env, check=True, capture_output=True, text=True)
            os.replace(f"{library}.new", library)
        return ctypes.CDLL(library)


def supply_kernels() -> str:
    """Blank, or why they could not be supplied."""
    bindings = Path(paddle.base.libpaddle.__file__).resolve()
    wheel = bindings.parents[1]
    try:
        redirect = load(wheel).redirect
        libraries = [ctypes.CDLL(str(each), os.RTLD_NOLOAD) for each in (bindings, wheel / "libs/libphi_core.so")]
    except subprocess.CalledProcessError as error:
        first_error = next((line for line in error.stderr.splitlines() if "error" in line), "no message")
        return f"{_SOURCE.name} did not compile: {first_error}"
    except OSError as error:
        return f"{_SOURCE.name} needs a C++ compiler and Paddle's libraries for Linux: {error}"
    changed = [redirect(ctypes.c_void_p(library._handle), simulated.is_on()) for library in libraries]
    return "" if min(changed) > 0 else "the calls of this Paddle's libraries cannot be redirected"


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Without the kernels every rank refuses a partial mesh, since those inside it would wait for the others."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not paddle.in_dynamic_mode() or not (why := prepare()):
            return function(*args, **kwargs)
        given = (getattr(each, "process_mesh", each) for each in (*args, *kwargs.values()))
        meshes = [each for each in given if isinstance(each, paddle.base.core.ProcessMesh)]
        everyone = set(range(paddle.distributed.get_world_size()))
        if any(not everyone <= set(mesh.process_ids) for mesh in meshes):
            raise lack(f"tensors on a part of the ranks ({why})")
        return function(*args, **kwargs)

    return wrapper


@functools.cache
def prepare() -> str:
    if paddle.distributed.get_rank() == 0:  # A mesh's groups are formed at their first use, which may be without it.
        atexit.register(store.serve_until_the_others_leave)
    if why := supply_kernels():
        recorder.note(f"distributed tensors went without the CPU patches ({why})")
    return why


def install() -> None:
    distributed = paddle.distributed
    api, core = distributed.auto_parallel.api, paddle.base.core
    require(api, "shard_tensor", "dtensor_from_local")
    require(core, "reshard", "ProcessMesh")
    distributed.shard_tensor = api.shard_tensor = guarded(api.shard_tensor)
    api.dtensor_from_local, core.reshard = guarded(api.dtensor_from_local), guarded(core.reshard)
    make_mesh = distributed.ProcessMesh.__init__

    @functools.wraps(make_mesh)
    def prepare_and_make(*args: Any, **kwargs: Any) -> None:
        if paddle.in_dynamic_mode():
            prepare()
        make_mesh(*args, **kwargs)

    distributed.ProcessMesh.__init__ = prepare_and_make
