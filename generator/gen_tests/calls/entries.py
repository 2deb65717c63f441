"""What a rank writes down. These are tuples, since any other class would be slow on the path of every call."""

from __future__ import annotations

import marshal
from functools import lru_cache
from struct import Struct
from struct import error as StructError
from typing import Any, NamedTuple

SEND, RECV = "send", "recv"
# The address of the world in which a job's own ranks wait for one another before they have any group.
RENDEZVOUS = "rendezvous"

# Every Python reads this version, and a test's processes need not all be the supervisor's Python.
_MARSHAL_VERSION = 2
_LONGEST_TEXT = 1000  # So that an entry always fits a block of the ring.

Place = tuple[str, str, int]  # The function that was called, and the file and line of its call.


class Member(NamedTuple):
    """The head of a record: one process's place in one world, which is a set of ranks that met at one address."""

    address: str
    size: int
    rank: int
    job: str  # Names the job whose rank of that number this process is. Blank if the runner knows of none.
    joined: float
    pid: int


class Signature(NamedTuple):
    """What the ranks must agree on. A blank dtype or a shape of None may rightly differ, and is not compared."""

    operation: str
    dtype: str = ""
    shape: tuple[int, ...] | None = None
    reduction: str = ""
    peer: int | None = None  # The root, or the other end of a message, as a rank of the world.
    tag: int = 0


class Call(NamedTuple):
    serial: int  # Counts all the calls of one record.
    group: str
    members: int  # One bit for each rank of the group.
    number: int  # Counts a group's collective calls, or its messages in one direction between two ranks.
    unseen: int  # Grows with each call in the group that was, or may have been, made past the recorder.
    on_host: bool  # The backend works on the host, so a wait ends only once the data has moved.
    signature: Signature
    function: str  # The framework's function that the user called, if that is more than the operation.
    file: str
    line: int
    case: str
    time: float


class Wait(NamedTuple):
    """A thread blocks until these calls are done."""

    thread: int
    is_main: bool
    serials: tuple[int, ...]
    threads: int  # How many threads of the process could make a call.


class Returned(NamedTuple):
    thread: int


class Raised(NamedTuple):
    thread: int
    serials: tuple[int, ...]


class Left(NamedTuple):
    """The process has left the world in good order, and not because of an error."""


Entry = Call | Wait | Returned | Raised | Left

# An entry is its code and its numbers, packed. After them a call has its description, which is the same each time
# round a loop and so is made once, and a wait or an error has its serial numbers.
CALL, WAIT, RETURNED, RAISED, LEFT = range(5)
CALL_HEAD = Struct("<BQQqd")  # serial, number, unseen, time
WAIT_HEAD = Struct("<BQ?I")  # thread, is_main, threads
THREAD_HEAD = Struct("<BQ")
SERIAL = Struct("<Q")


@lru_cache(maxsize=1024)
def description(group: str, members: int, on_host: bool, signature: Signature, place: Place, case: str) -> bytes:
    function, file, line = place
    texts = function[:_LONGEST_TEXT], file[-_LONGEST_TEXT:], line, case[:_LONGEST_TEXT]
    return marshal.dumps((group, members, on_host, tuple(signature), *texts), _MARSHAL_VERSION)


@lru_cache(maxsize=1024)
def _described(data: bytes) -> tuple[Any, ...]:
    group, members, on_host, signature, *rest = marshal.loads(data)
    return group, members, on_host, Signature._make(signature), *rest


def decode(data: bytes) -> Entry:
    """Raises ValueError for anything but an entry."""
    try:
        if data[0] == CALL:
            _, serial, number, unseen, time = CALL_HEAD.unpack_from(data)
            group, members, *rest = _described(data[CALL_HEAD.size :])
            return Call._make((serial, group, members, number, unseen, *rest, time))
        if data[0] == WAIT:
            _, thread, is_main, threads = WAIT_HEAD.unpack_from(data)
            return Wait(thread, is_main, _serials(data[WAIT_HEAD.size :]), threads)
        if data[0] == RETURNED:
            return Returned(THREAD_HEAD.unpack(data)[1])
        if data[0] == RAISED:
            return Raised(THREAD_HEAD.unpack_from(data)[1], _serials(data[THREAD_HEAD.size :]))
        if data == bytes([LEFT]):
            return Left()
    except (EOFError, TypeError, LookupError, StructError) as error:
        raise ValueError("a damaged entry") from error
    raise ValueError("not an entry")


def _serials(data: bytes) -> tuple[int, ...]:
    return tuple(serial for (serial,) in SERIAL.iter_unpack(data))


def ranks_in(members: int) -> tuple[int, ...]:
    return tuple(rank for rank in range(members.bit_length()) if members >> rank & 1)
