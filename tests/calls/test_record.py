"""The file in which a process keeps its calls."""

import itertools
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gen_tests.calls import RECORD_SUFFIX, entries
from gen_tests.calls.collector import Collector
from gen_tests.calls.ring import BLOCK, RingReader, RingWriter
from gen_tests.protocol.variables import CALLS
from support import run

RANK = """
import os, signal, sys
from unittest import mock
from gen_tests.calls.entries import Signature
from gen_tests.calls import callers, membership, record, recorder
runner = membership.Runner(lambda: "test_it", lambda rank: "", lambda: False, print, print)
recorder = recorder.Recorder(callers.Callers("/framework/__init__.py", {}), runner)
with mock.patch("os.open"), mock.patch("mmap.mmap"), mock.patch("builtins.open"), mock.patch("time.time"):
    recorder.membership.join("here", 2, 1)
    world = recorder.membership.world
    group = record.Group(world, world.next_name([0, 1]), [0, 1], on_host=True)
    recorder.issue(group, Signature("barrier"), recorder.callers.find(sys._getframe()))
"""


@given(st.lists(st.lists(st.integers(1, BLOCK - 2) | st.sampled_from([BLOCK - 2, BLOCK - 3, 1]), max_size=9)))
def test_a_reader_gets_every_entry_or_is_told_of_the_gap(tmp_path_factory, bursts):
    path = tmp_path_factory.mktemp("ring") / "record"
    writer = RingWriter(str(path), b"title", 4)
    reader, fill = RingReader(f"{path}{RECORD_SUFFIX}"), itertools.cycle(range(256))
    size = path.with_suffix(RECORD_SUFFIX).stat().st_size
    for lengths in bursts:
        written = [bytes([next(fill)]) * length for length in lengths]
        for entry in written:
            writer.append(entry)
        read, has_gap = reader.read()
        assert read == (written[-len(read) :] if has_gap else written)
        assert not (has_gap and len(written) < 2)
    assert (reader.title, reader.writer_is_alive()) == (b"title", True)
    writer.close()
    assert not reader.writer_is_alive()
    reader.close()
    assert path.with_suffix(RECORD_SUFFIX).stat().st_size == size


@pytest.mark.parametrize(
    ("ending", "is_orderly"),
    [("", True), ("os.kill(os.getpid(), signal.SIGKILL)", False), ("1 / 0", False), ("sys.exit(3)", False)],
)
def test_a_record_outlives_its_process(tmp_path, ending, is_orderly):
    run(sys.executable, "-c", RANK + ending, env={CALLS: tmp_path}, status=None)
    (update,) = Collector(str(tmp_path)).collect()
    call, *rest = map(entries.decode, update.entries)
    assert (update.member.rank, call.signature.operation, call.place.line, call.case) == (1, "barrier", 12, "test_it")
    assert update.has_ended
    assert rest == [entries.Left()] * is_orderly
    assert not list(tmp_path.iterdir())
