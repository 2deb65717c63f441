"""Starting ranks as forks of this process, which may have imported Paddle for them.

A fork must be indistinguishable from a fresh interpreter. Where it could not be, ranks start plainly.
"""

from __future__ import annotations

import atexit
import builtins
import contextlib
import faulthandler
import gc
import importlib
import io
import os
import signal
import sys
import threading
import time

from gen_tests.run import events, paddle_rank, processes, source, worker
from gen_tests.run.hook import sitecustomize
from gen_tests.run.job import COMMAND, MODULES, Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any, NoReturn

IMPORT_LOG = "import.log"
# Read by the loader, libc or the interpreter before any of our code runs.
_READ_AT_START = ("LD_", "GLIBC_", "MALLOC_", "LC_", "LANG", "TZ", "PYTHON", "HOME")
_APPLIED_AFTER_FORK = ("PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")
_COVERAGE = ("COVERAGE_PROCESS_START", "COVERAGE_PROCESS_CONFIG", "COV_CORE_SOURCE")
_DEVICE_FILES = ("/dev/nvidia", "/dev/kfd", "/dev/dri", "/dev/xpu")

_started_with = dict(os.environ)
_applied = dict(os.environ)
_import_failed = False


def prepare(job: Job) -> bool:
    """Whether the job's ranks can be forks. Imports Paddle first where that saves them time."""
    if not _may_fork(job):
        return False
    main_files = [os.path.join(job.cwd, f"{name}.py") for name in job.words] if job.kind == MODULES else job.words[:1]
    wants_paddle = job.ranks > 0 and source.begins_with_paddle(source.read(main_files[0]))
    # Importing a GPU build initialises the driver, which does not survive a fork.
    if wants_paddle and not job.selector and "paddle" not in sys.modules:
        _import_paddle(job)
    if "paddle" in sys.modules and not (wants_paddle and _is_quiet()):
        return False
    return not _import_failed and not _hides_a_module(job, os.path.dirname(main_files[0]))


def run_rank(job: Job, env: dict[str, str], start_plainly: Callable[[], NoReturn]) -> NoReturn:
    """In the forked child: become what a fresh interpreter would be, and run the job."""
    _apply_environment(env)
    sys.dont_write_bytecode = bool(env.get("PYTHONDONTWRITEBYTECODE"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(write_through=True, line_buffering=True)
    events.connect()
    sitecustomize.offer_stack()
    if "paddle" in sys.modules:
        _undo_shared_state()
        _restart_if_environment_changes(start_plainly)
    _exit(worker.main([job.kind, *job.words]))


def _may_fork(job: Job) -> bool:
    if sys.platform != "linux" or job.kind == COMMAND or job.env.get("GEN_TESTS_FORK") == "0":
        return False
    # Coverage has to see modules being imported, and gcov writes only on a full exit.
    if job.env.get("WITH_COVERAGE") == "ON" or any(name in job.env for name in _COVERAGE):
        return False
    changed = (name for name in {*job.env, *_started_with} if job.env.get(name) != _started_with.get(name))
    return not any(name.startswith(_READ_AT_START) and name not in _APPLIED_AFTER_FORK for name in changed)


def _hides_a_module(job: Job, main_folder: str) -> bool:
    """Whether the test brings its own version of a module that this process has already loaded."""
    for folder in {main_folder, *_python_path(job.env)} - {sitecustomize.FOLDER, *_python_path(_started_with)}:
        with contextlib.suppress(OSError):
            for name in {each.removesuffix(".py") for each in os.listdir(folder)}:
                if name in sys.modules or name == "sitecustomize":
                    path = os.path.join(folder, name)
                    own = [each for each in (f"{path}.py", os.path.join(path, "__init__.py")) if os.path.isfile(each)]
                    if own and getattr(sys.modules.get(name), "__file__", None) not in own:
                        return True
    return False


def _python_path(env: Mapping[str, str]) -> list[str]:
    return [os.path.abspath(entry) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]


def _apply_environment(env: dict[str, str]) -> None:
    """Only the differences, so that what Paddle's import has set stays."""
    global _applied
    for name in _applied.keys() - env.keys():
        os.environ.pop(name, None)
    os.environ.update({name: value for name, value in env.items() if _applied.get(name) != value})
    wanted = _python_path(env)
    sys.path[:] = [*dict.fromkeys([*wanted, *sys.path])]
    _applied = env


def _import_paddle(job: Job) -> None:
    global _import_failed
    _apply_environment(job.env)
    gc.disable()  # nothing that an import allocates is garbage
    try:
        with _unsupervised(job):
            importlib.import_module("paddle")
            paddle_rank.adapt()
        _skip_paddles_teardown()
    except Exception:
        _import_failed = True  # each rank will meet the error itself, and report it
    finally:
        # A collection in a child would touch, and so copy, every page of these objects.
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def _unsupervised(job: Job) -> Iterator[None]:
    """No keeper runs yet, so output is logged from here, and a hang or crash has to show its own stack."""
    originals = {standard: os.dup(standard) for standard in (1, 2)}
    with open(os.path.join(job.folder, IMPORT_LOG), "wb") as log:
        for standard in originals:
            os.dup2(log.fileno(), standard)
    faulthandler.enable(originals[2])
    faulthandler.register(signal.SIGALRM, originals[2], chain=True)
    signal.setitimer(signal.ITIMER_REAL, max(job.deadline - time.monotonic(), 0) + 1 if job.deadline else 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.unregister(signal.SIGALRM)
        sys.stdout.flush()
        for standard, original in originals.items():
            os.dup2(original, standard)
        faulthandler.enable(2)
        for original in originals.values():
            os.close(original)


def _skip_paddles_teardown() -> None:
    """These only free memory, which in a fork means copying it first."""
    for name in ("clear_kernel_factory", "clear_executor_cache"):
        if function := getattr(sys.modules["paddle.base.core"], name, None):
            atexit.unregister(function)


def _is_quiet() -> bool:
    """No second thread, whose locks a fork would inherit, and no open device."""
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{descriptor}").startswith(_DEVICE_FILES):
                return False
    return len(os.listdir("/proc/self/task")) == 1


def _undo_shared_state() -> None:
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    # The one thing that Paddle's import does by rank: only rank 0 logs for hapi.
    if os.environ.get("PADDLE_TRAINER_ID", "0") != "0":
        sys.modules["logging"].getLogger("hapi").handlers.clear()


def _restart_if_environment_changes(start_plainly: Callable[[], NoReturn]) -> None:
    """A module that the test imports first may set FLAGS_*, which the Paddle in this process would not see."""
    before, plain_import = dict(os.environ), builtins.__import__

    def watching_import(name: str, *arguments: Any, **keywords: Any) -> Any:
        if name.partition(".")[0] == "paddle":
            builtins.__import__ = plain_import
            ours = ("PYTEST_", "_GEN_TESTS_")
            changed = sorted({key for key, _ in os.environ.items() ^ before.items() if not key.startswith(ours)})
            if changed:
                print(f"gen_tests: starting afresh, since {changed[0]} was set before Paddle's import", flush=True)
                start_plainly()
        return plain_import(name, *arguments, **keywords)

    builtins.__import__ = watching_import


def _exit(status: int) -> NoReturn:
    """What the interpreter does at exit, without unwinding into the supervisor's frames."""
    with contextlib.suppress(BaseException):
        threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for each in gc.get_objects():
        if issubclass(type(each), io.IOBase):
            with contextlib.suppress(Exception):
                each.flush()
    vars(sys.modules["__main__"]).clear()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    processes.libc().fflush(None)
    os._exit(status & 0xFF)
