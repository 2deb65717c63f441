"""What a rank writes down. These are tuples, since any other class would be slow on the path of every call."""

from __future__ import annotations

import marshal
from collections.abc import Iterable
from functools import lru_cache
from struct import Struct
from struct import error as StructError
from typing import Any, NamedTuple

SEND, RECV = "send", "recv"
NEW_GROUP = "new_group"
# These pair up only with their own kind, so they are numbered apart from a group's other calls.
NUMBERED_APART = (NEW_GROUP, "monitored_barrier")
# The address of the world in which a job's own ranks wait for one another before they have any group.
RENDEZVOUS = "rendezvous"

# Every Python reads this version, and a test's processes need not all be the supervisor's Python.
_MARSHAL_VERSION = 2
# So that an entry always fits a block of the ring.
_LONGEST_TEXT = 1000
_MOST_SIZES = 1000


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
    sizes: tuple[int, ...] = ()  # Of each tensor, if one call has several.
    new_members: int = 0  # Of the group that `new_group` makes.


class Place(NamedTuple):
    """The nearest code of the user's."""

    file: str
    line: int
    within: str = ""  # The user's function.
    function: str = ""  # The framework's function that it called.
    maker: str = ""  # The part of the framework that made the call for the user, as in "DDP's gradient".


class GroupName(NamedTuple):
    """The same on all the members, which a framework's own name for a group need not be."""

    members: int  # One bit for each rank.
    order: int = 1  # Counts the groups that have these members. 0 is for the calls that make groups.
    backend: str = ""  # If the group has several, each of which keeps an order of its own.


class Call(NamedTuple):
    serial: int  # Counts all the calls of one record.
    number: int  # Counts a group's collective calls, or its messages in one direction between two ranks.
    unseen: int  # How often the rank has communicated in the group past the recorder.
    time: float
    group: GroupName
    on_host: bool  # The backend works on the host, so a wait ends only once the data has moved.
    signature: Signature
    place: Place
    case: str
    timeout: float  # The seconds after which the backend gives up on the call, or 0.


class Wait(NamedTuple):
    """A thread blocks until these calls are done."""

    thread: int
    is_needed: bool  # The test cannot go on without them, unlike a thread that listens.
    threads: int  # How many threads of the process could make a call.
    timeout: float
    serials: tuple[int, ...]


class Returned(NamedTuple):
    thread: int


class Raised(NamedTuple):
    thread: int
    serials: tuple[int, ...]


class Unseen(NamedTuple):
    """The rank has communicated in the group past the recorder."""

    group: GroupName
    times: int  # So far.
    reason: str


class Left(NamedTuple):
    """The process has left the world in good order, and not because of an error."""


Entry = Call | Wait | Returned | Raised | Unseen | Left

# An entry is its code and its numbers, packed. After them a call has its description, which is the same each time
# round a loop and so is made once, and a wait or an error has its serial numbers.
CALL, WAIT, RETURNED, RAISED, UNSEEN, LEFT = range(6)
CALL_HEAD = Struct("<BQQqd")
WAIT_HEAD = Struct("<BQ?Id")
THREAD_HEAD = Struct("<BQ")
SERIAL = Struct("<Q")


def description(
    group: GroupName, on_host: bool, signature: Signature, place: Place, case: str, timeout: float
) -> bytes:
    facts = tuple(signature._replace(sizes=signature.sizes[:_MOST_SIZES]))
    where = tuple(part[-_LONGEST_TEXT:] if isinstance(part, str) else part for part in place)
    return marshal.dumps((tuple(group), on_host, facts, where, case[:_LONGEST_TEXT], timeout), _MARSHAL_VERSION)


@lru_cache(maxsize=1024)
def _described(data: bytes) -> tuple[Any, ...]:
    group, on_host, signature, place, case, timeout = marshal.loads(data)
    return GroupName._make(group), on_host, Signature._make(signature), Place._make(place), case, timeout


def unseen(group: GroupName, times: int, reason: str) -> bytes:
    return bytes([UNSEEN]) + marshal.dumps((tuple(group), times, reason), _MARSHAL_VERSION)


def decode(data: bytes) -> Entry:
    """Raises ValueError for anything but an entry."""
    try:
        if data[0] == CALL:
            return Call._make(CALL_HEAD.unpack_from(data)[1:] + _described(data[CALL_HEAD.size :]))
        if data[0] == WAIT:
            return Wait._make((*WAIT_HEAD.unpack_from(data)[1:], _serials(data[WAIT_HEAD.size :])))
        if data[0] == RETURNED:
            return Returned(THREAD_HEAD.unpack(data)[1])
        if data[0] == RAISED:
            return Raised(THREAD_HEAD.unpack_from(data)[1], _serials(data[THREAD_HEAD.size :]))
        if data[0] == UNSEEN:
            group, times, reason = marshal.loads(data[1:])
            return Unseen(GroupName._make(group), times, reason)
        if data == bytes([LEFT]):
            return Left()
    except (EOFError, TypeError, LookupError, StructError) as error:
        raise ValueError("a damaged entry") from error
    raise ValueError("not an entry")


def _serials(data: bytes) -> tuple[int, ...]:
    return tuple(serial for (serial,) in SERIAL.iter_unpack(data))


def members_of(ranks: Iterable[int]) -> int:
    return sum(1 << rank for rank in set(map(int, ranks)))  # They may be NumPy's, which a record cannot hold.


def ranks_in(members: int) -> tuple[int, ...]:
    return tuple(rank for rank in range(members.bit_length()) if members >> rank & 1)
