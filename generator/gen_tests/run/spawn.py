"""Starting one process of a job, with its output on a pipe."""

from __future__ import annotations

import os
import signal
import sys
import traceback

from gen_tests.run import environment, forking, processes
from gen_tests.run.job import COMMAND, Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_CANNOT_START = 127


def command_line(job: Job) -> list[str]:
    if job.kind == COMMAND:
        return job.words
    return [*environment.python_command("gen_tests.run.worker", "main(sys.argv[1:])"), job.kind, *job.words]


def start(job: Job, env: dict[str, str], forked: bool, keep: int, drop: list[int]) -> tuple[int, int]:
    """Returns the pid and the pipe. The child inherits the descriptor `keep`, and none of `drop`."""
    output, child_end = os.pipe()
    pid = os.fork()
    if pid:
        os.close(child_end)
        return pid, output
    try:
        os.setpgid(0, 0)
        processes.signal_when_parent_dies(signal.SIGKILL)
        nothing = os.open(os.devnull, os.O_RDONLY)
        for descriptor, standard in ((nothing, 0), (child_end, 1), (child_end, 2)):
            os.dup2(descriptor, standard)
        for descriptor in (nothing, child_end, output, *drop):
            os.close(descriptor)
        if keep >= 0:
            os.set_inheritable(keep, True)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGIO):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if forked:
            os.chdir(job.cwd)
            forking.run_rank(job, env, lambda: _execute(job, env))
        _execute(job, env)
    except OSError as error:
        print(f"cannot start {error.filename or job.words[0]}: {error.strerror}", file=sys.stderr, flush=True)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(_CANNOT_START)


def _execute(job: Job, env: dict[str, str]) -> NoReturn:
    os.chdir(job.cwd)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would pass that on
        signal.signal(number, signal.SIG_DFL)
    words = command_line(job)
    try:
        os.execvpe(words[0], words, env)
    except OSError as error:
        raise OSError(error.errno, error.strerror, words[0]) from None
