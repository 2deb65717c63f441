"""Ranks that exist only as their records, for testing the check of calls without a framework."""

import itertools
from collections import Counter

from gen_tests.calls import entries
from gen_tests.calls.check import Check
from gen_tests.calls.collector import Update
from gen_tests.calls.entries import Call, GroupName, Left, Member, Place, Raised, Returned, Signature, Unseen, Wait
from gen_tests.calls.judge import Progress

SUM = Signature("all_reduce", "float32", (4,), "SUM")
MAX = SUM._replace(reduction="MAX")


def send(peer, **changes):
    return Signature("send", "float32", (4,), peer=peer)._replace(**changes)


def recv(peer, **changes):
    return send(peer, **changes)._replace(operation="recv")


def new_group(*ranks):
    return Signature("new_group", new_members=entries.members_of(ranks))


def encode(entry):
    serials = b"".join(map(entries.SERIAL.pack, getattr(entry, "serials", ())))
    if isinstance(entry, Call):
        return entries.CALL_HEAD.pack(entries.CALL, *entry[:4]) + entries.description(*entry[4:])
    if isinstance(entry, Unseen):
        return entries.unseen(*entry)
    if isinstance(entry, Wait):
        return entries.WAIT_HEAD.pack(entries.WAIT, *entry[:4]) + serials
    if isinstance(entry, Left):
        return bytes([entries.LEFT])
    return entries.THREAD_HEAD.pack(entries.RAISED if serials else entries.RETURNED, entry.thread) + serials


class Job:
    def __init__(self, size, on_host=True):
        self.check, self.clock, self.on_host = Check(), itertools.count(1), on_host
        self.pids = itertools.count(100)
        self.progress = {rank: Progress(plan=("a", "b")) for rank in range(size)}
        self.ranks = self.world(size, job="ours")

    def world(self, size, address="port 1", job=""):
        return [Rank(self, Member(address, size, rank, job, next(self.clock), next(self.pids))) for rank in range(size)]

    def alarm(self):
        """What the check says if nothing more happens for a while."""
        self.check.is_certain(self.progress, next(self.clock))
        if self.check.is_certain(self.progress, next(self.clock)):
            return self.check.conclude(self.progress, None).disagreement
        return None

    def unjudged(self):
        return list(self.check.coverage().gaps)


class Rank:
    def __init__(self, job, member):
        self.job, self.member, self.counts, self.serials = job, member, Counter(), itertools.count(1)
        self.unseen = 0
        self.write()

    def write(self, *written, **flags):
        self.job.check.add([Update(str(self.member), self.member, list(map(encode, written)), **flags)])

    def group(self, order=1, members=None):
        return GroupName(entries.members_of(members or range(self.member.size)), order)

    def issue(self, signature, group=1, members=None, case="a", line=88, within=None, timeout=0):
        name = self.group(group, members)
        is_message = signature.operation in ("send", "recv")
        channel = name, is_message and (signature.operation, signature.peer, signature.tag)
        self.counts[channel] += 1
        serial, place = next(self.serials), Place("/src/model.py", line, within or case)
        head = serial, self.counts[channel], self.unseen, next(self.job.clock)
        self.write(Call(*head, name, self.job.on_host or not group, signature, place, case, timeout))
        return serial

    def misses(self, reason="C++ makes them"):
        self.unseen += 1
        self.write(Unseen(self.group(), self.unseen, reason))

    def wait(self, *serials, thread=1, threads=1, timeout=0):
        self.write(Wait(thread, thread == 1, threads, timeout, serials))

    def enter(self, signature, thread=1, threads=1, **options):
        serial = self.issue(signature, **options)
        self.wait(serial, thread=thread, threads=threads)
        return serial

    def returns(self, thread=1):
        self.write(Returned(thread))

    def call(self, signature, **options):
        self.enter(signature, **options)
        self.returns()

    def fails(self, signature, **options):
        self.write(Raised(1, (self.enter(signature, **options),)))

    def finish(self):
        self.write(Left(), has_ended=True)
