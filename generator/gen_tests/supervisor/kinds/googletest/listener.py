"""Listening to one rank's program, which reports its cases here if it is a GoogleTest binary."""

from __future__ import annotations

import functools
import selectors
import socket
import threading

from gen_tests.base.processes import in_background
from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.protocol.events import Event, Unrun
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Inbox
from gen_tests.supervisor.kinds import binary, recording
from gen_tests.supervisor.kinds.googletest.stream import Stream

_BYTES_OF_SUMMARY = 2**20


class StreamListener:
    def __init__(self, job: Job, rank: int, inbox: Inbox) -> None:
        self._job, self._rank, self._inbox = job, rank, inbox
        self._door = socket.create_server(("127.0.0.1", 0))
        self._streams: list[Stream] = []
        self._stop_out, self._stop_in = socket.socketpair()
        self._thread: threading.Thread | None = None

    @property
    def variables(self) -> dict[str, str]:
        return {"GTEST_STREAM_RESULT_TO": f"127.0.0.1:{self._door.getsockname()[1]}"}

    def start(self) -> None:
        self._thread = in_background(self._listen)

    def finish(self, status: int) -> int:
        self._stop_in.close()
        if self._thread:
            self._thread.join()

        @functools.cache
        def output() -> str:
            return tail(paths.log_file(self._job.folder, self._rank), _BYTES_OF_SUMMARY)

        for stream in self._streams:
            stream.finish(status, output)
        program = self._job.words[0]
        if not any(stream.has_cases for stream in self._streams) and (self._streams or binary.has_googletest(program)):
            self._record(0, Unrun(recording.ran_no_case(self._job, "GoogleTest")))
        return status

    def _listen(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._door, selectors.EVENT_READ)
            selector.register(self._stop_out, selectors.EVENT_READ)
            while ready := [key for key, _ in selector.select() if key.fileobj is not self._stop_out]:
                for key in ready:
                    if key.fileobj is self._door:
                        connection = self._door.accept()[0]
                        selector.register(connection, selectors.EVENT_READ, (connection, self._new_stream()))
                    else:
                        self._read(selector, *key.data)

    def _new_stream(self) -> Stream | None:
        """A script may run several binaries. What a binary runs in turn may be meant to fail."""
        if self._streams and binary.has_googletest(self._job.words[0]):
            return None
        self._streams.append(Stream(functools.partial(self._record, len(self._streams))))
        return self._streams[-1]

    def _read(self, selector: selectors.BaseSelector, connection: socket.socket, stream: Stream | None) -> None:
        try:
            data = connection.recv(2**16)
        except ConnectionError:
            data = b""
        if not data:
            selector.unregister(connection)
            connection.close()
        elif stream:
            stream.feed(data)

    def _record(self, stream: int, event: Event) -> None:
        """A stream's number stands for the pid of its program, which we do not learn."""
        recording.record(self._job, self._rank, self._inbox, event, pid=stream)
