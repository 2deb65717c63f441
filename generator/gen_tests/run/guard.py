"""The supervisor as two processes, so that either can be killed.

The guard is the process that was started. It forks the keeper, which starts and watches the ranks.
Both adopt orphans, and each ends every descendant when the other one dies.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import select
import signal
import sys
import traceback

from gen_tests.run import crew, forking, processes, supervisor
from gen_tests.run.job import FAILED, TIMED_OUT, Job, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from gen_tests.run.crew import Inbox

    Keeper = Callable[[Inbox, list[int]], Result]

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def run(job: Job, *, client: int | None = None, then: Callable[[Result], None] | None = None) -> Result:
    """Supervise a job. `then` runs in the keeper, so that it also happens when the guard has been killed."""
    forked = job.nodes == 1 and forking.prepare(job)

    def keep(inbox: Inbox, private: list[int]) -> Result:
        if job.nodes > 1:
            from gen_tests.run.hosts.head import RemoteCrew

            result = supervisor.supervise(job, RemoteCrew(job, inbox), inbox)
        else:
            result = supervisor.supervise(job, crew.Crew(job, inbox, forked, private), inbox)
        if job.temporary and result.status not in (FAILED, TIMED_OUT):
            import shutil

            shutil.rmtree(job.folder, ignore_errors=True)
        if then:
            then(result)
        return result

    result = guarded(keep, client)
    if result is None:
        result = supervisor.refuse(job, FAILED, "the supervisor was killed; the test's processes were ended")
        if then:
            then(result)
    return result


def guarded(keep: Keeper, client: int | None = None) -> Result | None:
    """Run `keep` in a keeper, which is told to stop on a signal or when the descriptor `client` closes."""
    if os.name != "posix":
        return keep(_inbox_with_signals(), [])
    processes.adopt_orphans()
    lifeline_out, lifeline_in = os.pipe()
    result_out, result_in = os.pipe()

    def pass_on(number: int, frame: object) -> None:
        with contextlib.suppress(OSError):
            os.write(lifeline_in, bytes([number]))

    sys.stdout.flush()
    sys.stderr.flush()
    earlier = {number: signal.signal(number, pass_on) for number in _STOP_SIGNALS}
    keeper = os.fork()
    if not keeper:
        os.close(lifeline_in)
        os.close(result_out)
        _be_keeper(keep, lifeline_out, result_in)
    os.close(lifeline_out)
    os.close(result_in)
    if client is not None and result_out not in select.select([client, result_out], [], [])[0]:
        pass_on(0, None)
    with open(result_out, "rb") as pipe:
        answer = pipe.readline()
    os.waitpid(keeper, 0)
    if processes.has_children():
        processes.end_descendants()
        processes.has_children()
    for number, handler in earlier.items():
        signal.signal(number, handler)
    os.close(lifeline_in)
    return Result(**json.loads(answer)) if answer.endswith(b"\n") else None


def _be_keeper(keep: Keeper, lifeline: int, result_in: int) -> NoReturn:
    try:
        # In a session of its own, it outlives a kill of the guard's process group.
        os.setsid()
        processes.adopt_orphans()
        inbox = _inbox_with_signals()
        _watch_without_a_thread(lifeline, inbox)
        answer = keep(inbox, [lifeline, result_in]).to_json()
        with contextlib.suppress(BrokenPipeError), open(result_in, "w") as pipe:
            pipe.write(answer + "\n")
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _inbox_with_signals() -> Inbox:
    inbox: Inbox = queue.SimpleQueue()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: inbox.put((crew.STOP, _stopped_by(number))))
    return inbox


def _watch_without_a_thread(lifeline: int, inbox: Inbox) -> None:
    """SIGIO tells of a byte from the guard, or of its death. A thread would make it unsafe to fork the ranks."""
    import fcntl

    def check(*_: object) -> None:
        with contextlib.suppress(BlockingIOError):
            number = os.read(lifeline, 1)
            inbox.put((crew.STOP, _stopped_by(number[0] if number else 0)))

    signal.signal(signal.SIGIO, check)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    check()


def _stopped_by(number: int) -> str:
    return f"interrupted by {signal.Signals(number).name}" if number else "stopped, because what started it is gone"
