"""Which stopped process has the terminal. Each connection's thread and the terminal's thread meet here."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from dataclasses import dataclass, field

from gen_tests.protocol import wire
from gen_tests.protocol.debugging import Pause, Resumed, Stopped, Typed

# A command that takes longer has probably entered a collective call, and needs a rank that waits for its turn.
_SECONDS_TO_KEEP_THE_TURN = 1.5
# What a test has printed takes a moment to come through its log and CTest, and should come before the prompt.
_SECONDS_FOR_OUTPUT = 0.4


@dataclass(eq=False)
class Stop:
    connection: socket.socket
    about: Stopped
    since: float = field(default_factory=time.monotonic)
    unseen: str = ""  # what it has printed while it did not have the terminal
    prompt: str | None = None  # set while it waits for a line
    has_left: bool = False

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # it has been killed, which its own thread will see
            self.connection.sendall(wire.encode(message))


class Turns:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._changed = threading.Condition()
        self._stops: list[Stop] = []
        self._holder = ""  # the thread that had the last prompt
        self._held_until = 0.0
        self._pause = Pause()
        self._has_quit = False
        self._is_over = False
        self.has_seen_a_failure = False

    # From a connection's thread

    def admit(self, stop: Stop) -> bool:
        """Every breakpoint, and the first failure. Later ones are most often its consequences."""
        with self._changed:
            if stop.about.has_failed:
                is_first, self.has_seen_a_failure = not self.has_seen_a_failure, True
                if not is_first or self._has_quit:
                    return False
            self._stops.append(stop)
            self._set_pause(self._pause.lasting())
            return True

    def print_or_keep(self, stop: Stop, text: str) -> str:
        """Returns what may be printed now."""
        with self._changed:
            stop.unseen += text
            if stop.about.thread != self._holder or self._has_quit:
                return ""
            text, stop.unseen = stop.unseen, ""
            return text

    def ask(self, stop: Stop, prompt: str) -> None:
        with self._changed:
            stop.prompt = prompt
            if self._has_quit:
                self.answer(stop, "quit")
            self._changed.notify_all()

    def leave(self, stop: Stop, how: Resumed) -> None:
        with self._changed:
            stop.has_left = True
            self._stops.remove(stop)
            if stop.about.thread == self._holder and not how.is_stepping:
                self._holder, self._held_until = "", 0
            if how.has_quit:
                self._has_quit = True
                for other in self._asking():
                    self.answer(other, "quit")
            if not self._stops:
                self._set_pause(self._pause.lasting(_SECONDS_TO_KEEP_THE_TURN if how.is_stepping else 0))
            self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self._is_over = True
            self._changed.notify_all()

    # From the terminal's thread

    def next(self) -> Stop | None:
        """Waits for one that wants a line and may have the terminal. None once the test has ended."""
        with self._changed:
            while not self._is_over:
                asking = self._asking()
                for stop in asking:
                    if stop.about.thread == self._holder:
                        return stop
                if not asking:
                    self._changed.wait()
                    continue
                first = min(stop.since for stop in asking)
                seconds = max(self._held_until, first + _SECONDS_FOR_OUTPUT) - time.monotonic()
                if seconds > 0:
                    self._changed.wait(seconds)
                    continue
                # Of those that stopped at about the same time, the lowest rank goes first.
                together = [stop for stop in asking if stop.since <= first + _SECONDS_FOR_OUTPUT]
                self._holder = min(together, key=lambda stop: stop.about.rank or 0).about.thread
            return None

    def answer(self, stop: Stop, line: str | None) -> None:
        with self._changed:
            stop.prompt = None
            self._held_until = time.monotonic() + _SECONDS_TO_KEEP_THE_TURN
            stop.send(Typed(line))

    def give_to(self, rank: int) -> bool:
        """False if that rank is not at a prompt."""
        with self._changed:
            for stop in self._asking():
                if stop.about.rank == rank:
                    self._holder = stop.about.thread
                    return True
            return False

    def waiting_ranks(self) -> list[int]:
        with self._changed:
            waiting = {stop.about.rank for stop in self._asking() if stop.about.thread != self._holder}
        return sorted(rank for rank in waiting if rank is not None)

    def _asking(self) -> list[Stop]:
        return [stop for stop in self._stops if stop.prompt is not None]

    def _set_pause(self, pause: Pause) -> None:
        self._pause = pause
        if not self._is_over:  # or the folder may be gone
            pause.write(self._folder)
