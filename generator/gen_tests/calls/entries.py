"""What a rank writes down. These are tuples, since any other class would be slow on the path of every call."""

from __future__ import annotations

import enum
import marshal
from collections.abc import Iterable, Sequence
from functools import lru_cache
from struct import Struct
from struct import error as StructError
from typing import Any, NamedTuple

SEND, RECV = "send", "recv"
PROBE = "probe"  # waits for a message, and leaves it there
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
    takes_leave: bool = False  # It has finished only once it has said so, however it exits.
    idle_threads: Sequence[int] | None = None  # Those that make no call, if the supervisor is to count the others.


class Waiting(enum.IntEnum):
    """Whether a call waits for its peers' calls."""

    BY_OPERATION = 0  # That follows from the operation and the backend. The others are said by MPI's recorder.
    NEVER = 1
    MAYBE = 2  # It may be buffered, or return early.
    ALWAYS = 3
    HELD = 4  # Only because of strict mode.


class Run(NamedTuple):
    kind: str
    size: int  # Of one element, in bytes.
    length: int


class Data(NamedTuple):
    """What a call sends to each peer, or receives from each."""

    runs: tuple[Run, ...]  # The elements of its datatype.
    counts: tuple[int, ...]  # Of that type: one for all the peers, or one for each seat.

    def count_for(self, seat: int) -> int:
        return self.counts[seat if len(self.counts) > 1 else 0]


class Signature(NamedTuple):
    """What the ranks must agree on. A blank dtype or a shape of None may rightly differ, and is not compared."""

    operation: str
    dtype: str = ""
    shape: tuple[int, ...] | None = None
    reduction: str = ""
    peer: int | None = None  # The root, or the other end of a message, as a rank of the world.
    tag: int | None = 0  # None accepts any.
    sizes: tuple[int, ...] = ()  # Of each tensor, if one call has several.
    new_members: int = 0  # Of the group that `new_group` makes.
    waiting: int = Waiting.BY_OPERATION.value
    sends: Data | None = None  # In place of a dtype and a shape. None is not compared.
    receives: Data | None = None
    seat: int = 0  # The caller's rank in the group.


class Place(NamedTuple):
    """The nearest code of the user's."""

    file: str
    line: int
    within: str = ""  # The user's function.
    function: str = ""  # The framework's function that it called.
    maker: str = ""  # The part of the framework that made the call for the user, as in "DDP's gradient".
    address: int = 0  # If the file is a binary. The line is then looked up only when it is shown.


class GroupName(NamedTuple):
    """The same on all the members, which a framework's own name for a group need not be."""

    members: int  # One bit for each rank.
    order: int = 1  # Counts the groups that have these members. 0 is for the calls that make groups.
    backend: str = ""  # If the group has several, each of which keeps an order of its own.
    lineage: int = 0  # In place of the order, for groups that their members may make in different orders.


class Call(NamedTuple):
    serial: int  # Counts all the calls of one record.
    number: int  # Counts a group's collective calls, or its messages in one direction between two ranks. See Settled.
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
    threads: int  # How many threads of the process could make a call. 0 if the supervisor counts them.
    timeout: float
    serials: tuple[int, ...]
    any_will_do: bool = False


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


class Settled(NamedTuple):
    """A receive whose number was 0, since that depended on a wildcard, has taken this message. 0 says none."""

    serial: int
    number: int
    sender: int
    tag: int


class Doubt(NamedTuple):
    """From this number on, these messages may not pair up by their numbers. Without ranks, all of the group's."""

    group: GroupName
    sender: int | None
    receiver: int | None
    tag: int
    number: int
    reason: str


class Totals(NamedTuple):
    """At a rank's end, how far it has come in a group. That makes up for entries that were lost."""

    group: GroupName
    calls: int
    messages: tuple[tuple[bool, int, int, int], ...] | None  # Whether it sent them, the peer, the tag and the count.


class LeftOut(NamedTuple):
    what: str  # A kind of call that is not recorded.


class Misuse(NamedTuple):
    """Of an asynchronous call: nobody has waited for it, or its buffer was written before the wait."""

    call: Call
    was_written: bool


Entry = Call | Wait | Returned | Raised | Unseen | Left | Settled | Doubt | Totals | LeftOut | Misuse

# An entry is its code and its numbers, packed. After them a call has its description, which is the same each time
# round a loop and so is made once, and a wait or an error has its serial numbers.
# frameworks/mpi/recorder/ writes the same in C.
CALL, WAIT, RETURNED, RAISED, UNSEEN, LEFT = range(6)
WAIT_FOR_ANY, SETTLED, DOUBT, TOTALS, LEFT_OUT, UNWAITED, OVERWRITTEN = range(6, 13)
CALL_HEAD = Struct("<BQQqd")
WAIT_HEAD = Struct("<BQ?Id")
THREAD_HEAD = Struct("<BQ")
SERIAL = Struct("<Q")
_SETTLED = Struct("<BQQii")


def description(
    group: GroupName, on_host: bool, signature: Signature, place: Place, case: str, timeout: float
) -> bytes:
    facts = tuple(signature._replace(sizes=signature.sizes[:_MOST_SIZES]))
    where = tuple(part[-_LONGEST_TEXT:] if isinstance(part, str) else part for part in place)
    return marshal.dumps((tuple(group), on_host, facts, where, case[:_LONGEST_TEXT], timeout), _MARSHAL_VERSION)


@lru_cache(maxsize=1024)
def _described(data: bytes) -> tuple[Any, ...]:
    group, on_host, signature, place, case, timeout = marshal.loads(data)
    facts = Signature._make(signature)
    facts = facts._replace(sends=_data(facts.sends), receives=_data(facts.receives))
    return GroupName._make(group), on_host, facts, Place._make(place), case, timeout


def _data(plain: Any) -> Data | None:
    return Data(tuple(map(Run._make, plain[0])), plain[1]) if plain else None


def unseen(group: GroupName, times: int, reason: str) -> bytes:
    return bytes([UNSEEN]) + marshal.dumps((tuple(group), times, reason), _MARSHAL_VERSION)


def decode(data: bytes) -> Entry:
    """Raises ValueError for anything but an entry."""
    try:
        if data[0] == CALL:
            return _call(data)
        if data[0] in (WAIT, WAIT_FOR_ANY):
            return Wait._make((*WAIT_HEAD.unpack_from(data)[1:], _serials(data[WAIT_HEAD.size :]), data[0] != WAIT))
        if data[0] == RETURNED:
            return Returned(THREAD_HEAD.unpack(data)[1])
        if data[0] == RAISED:
            return Raised(THREAD_HEAD.unpack_from(data)[1], _serials(data[THREAD_HEAD.size :]))
        if data[0] == UNSEEN:
            group, times, reason = marshal.loads(data[1:])
            return Unseen(GroupName._make(group), times, reason)
        if data == bytes([LEFT]):
            return Left()
        if data[0] == SETTLED:
            return Settled._make(_SETTLED.unpack(data)[1:])
        if data[0] in (DOUBT, TOTALS):
            group, *rest = marshal.loads(data[1:])
            return (Doubt if data[0] == DOUBT else Totals)(GroupName._make(group), *rest)
        if data[0] == LEFT_OUT:
            return LeftOut(marshal.loads(data[1:]))
        if data[0] in (UNWAITED, OVERWRITTEN):
            return Misuse(_call(data), was_written=data[0] == OVERWRITTEN)
    except (EOFError, TypeError, LookupError, StructError) as error:
        raise ValueError("a damaged entry") from error
    raise ValueError("not an entry")


def _call(data: bytes) -> Call:
    return Call._make(CALL_HEAD.unpack_from(data)[1:] + _described(data[CALL_HEAD.size :]))


def _serials(data: bytes) -> tuple[int, ...]:
    return tuple(serial for (serial,) in SERIAL.iter_unpack(data))


def members_of(ranks: Iterable[int]) -> int:
    return sum(1 << rank for rank in set(map(int, ranks)))  # They may be NumPy's, which a record cannot hold.


def ranks_in(members: int) -> tuple[int, ...]:
    return tuple(rank for rank in range(members.bit_length()) if members >> rank & 1)
