"""The user's terminal, offered to whichever process of one test stops."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator

from gen_tests.base import temporary
from gen_tests.base.processes import in_background
from gen_tests.debugger.turns import Stop, Turns
from gen_tests.protocol import debugging, variables, wire
from gen_tests.protocol.debugging import Admitted, Asked, Printed, Resumed, Stopped

_CLEAR_LINE = "\r\x1b[K"


def has_terminal() -> bool:
    return os.name == "posix" and os.isatty(0) and os.isatty(1)


@contextlib.contextmanager
def opened(stops_at_failure: bool) -> Iterator[Console]:
    # Whoever can connect can have a rank run any code, so the folder is open to this user alone.
    folder = temporary.create("pdb")
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(debugging.socket_in(folder))
            listener.listen(socket.SOMAXCONN)
            try:
                yield Console(folder, listener, stops_at_failure)
            finally:
                with contextlib.suppress(OSError):
                    listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class _HasLeft(Exception):
    """The process for which a line is being read has been killed."""


class Console:
    def __init__(self, folder: str, listener: socket.socket, stops_at_failure: bool) -> None:
        self.variables = {variables.DEBUGGER: folder} | ({variables.STOP_AT_FAILURE: "1"} if stops_at_failure else {})
        self._listener = listener
        self._turns = Turns(folder)
        self._writing = threading.Lock()
        self._reading_for: Stop | None = None
        self._announced: list[int] = []

    @property
    def has_seen_a_failure(self) -> bool:
        return self._turns.has_seen_a_failure

    def attend(self, follow_test: Callable[[], object], before_prompt: Callable[[], object] = lambda: None) -> None:
        """Calls `follow_test` in a thread, and shows prompts until it returns. For the main thread only."""

        def follow() -> None:
            try:
                follow_test()
            finally:
                self._turns.end()

        earlier = signal.signal(signal.SIGUSR2, self._leave_the_prompt)
        in_background(self._accept)
        in_background(follow)
        try:
            while stop := self._turns.next():
                before_prompt()
                self._take_a_line(stop)
        finally:
            self._turns.end()
            signal.signal(signal.SIGUSR2, earlier)

    def write(self, text: str) -> None:
        """From any thread. A prompt that is showing moves below the text."""
        if not text:
            return
        with self._writing:
            if stop := self._reading_for:
                readline = sys.modules.get("readline")
                typed = readline.get_line_buffer() if readline else ""
                # Until a key is pressed, the buffer may still have the line before.
                text = f"{_CLEAR_LINE}{text}{stop.prompt or ''}{'' if typed.endswith(chr(10)) else typed}"
            print(text, end="", flush=True)

    def _take_a_line(self, stop: Stop) -> None:
        self.write(self._turns.print_or_keep(stop, ""))
        self._announce_those_waiting()
        try:
            line = self._read(stop)
        except KeyboardInterrupt:
            self.write("\ngen_tests: `continue` goes on, and `quit` ends the test\n")
            return
        except _HasLeft:
            self.write("\ngen_tests: the process at this prompt has ended\n")
            return
        wanted = re.fullmatch(r"\s*rank\s+([0-9]{1,9})\s*", line or "")
        if not wanted:
            self._turns.answer(stop, line)
        elif not self._turns.give_to(int(wanted[1])):
            self.write(f"gen_tests: rank {wanted[1]} is not at a prompt\n")

    def _read(self, stop: Stop) -> str | None:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - gives input() a history and line editing
        try:
            with self._writing:
                self._reading_for = stop
            if stop.has_left:
                raise _HasLeft
            return input(stop.prompt)
        except EOFError:
            return None
        finally:
            self._reading_for = None

    def _leave_the_prompt(self, *_: object) -> None:
        if self._reading_for and self._reading_for.has_left:
            self._reading_for = None
            raise _HasLeft

    def _announce_those_waiting(self) -> None:
        waiting = self._turns.waiting_ranks()
        if not set(waiting) <= set(self._announced):
            who = f"rank {waiting[0]} has" if len(waiting) == 1 else f"ranks {', '.join(map(str, waiting))} have"
            self.write(f"gen_tests: {who} stopped too; `rank {waiting[0]}` goes there now\n")
        self._announced = waiting

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # the listener has been closed
            while True:
                in_background(self._converse, self._listener.accept()[0])

    def _converse(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as lines:
            messages = _messages_in(lines)
            about = next(messages, None)
            if not isinstance(about, Stopped):
                return
            stop = Stop(connection, about)
            is_admitted = self._turns.admit(stop)
            stop.send(Admitted(is_admitted))
            if is_admitted:
                self._turns.leave(stop, self._listen_to(stop, messages))
        # More than once, since input() misses a signal that comes just before it begins to wait.
        while self._reading_for is stop:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)
            time.sleep(0.1)

    def _listen_to(self, stop: Stop, messages: Iterator[object]) -> Resumed:
        for message in messages:
            if isinstance(message, Printed):
                self.write(self._turns.print_or_keep(stop, message.text))
            elif isinstance(message, Asked):
                self._turns.ask(stop, message.prompt)
            elif isinstance(message, Resumed):
                return message
        return Resumed()


def _messages_in(lines: Iterator[bytes]) -> Iterator[object]:
    with contextlib.suppress(OSError, ValueError):  # cut short by a kill
        for line in lines:
            yield wire.decode(line, object)
