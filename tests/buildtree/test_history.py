from concurrent.futures import ThreadPoolExecutor

import pytest

from gen_tests.base.errors import InputError
from gen_tests.buildtree import history
from gen_tests.buildtree.history import Entry


def test_a_kill_at_any_byte_loses_only_that_entry(tmp_path):
    path = tmp_path / "h"
    first, torn, later = (Entry("test_a", str(run), run, "passed", 1) for run in range(3))
    history.append(path, first)
    length = path.stat().st_size
    history.append(path, torn)
    whole = path.read_bytes()
    for cut in range(len(whole)):
        path.write_bytes(whole[:cut])
        history.append(path, later)
        assert history.read(path) == [first] * (cut >= length) + [later]


def test_appends_survive_concurrent_rewrites(tmp_path):
    def add(number):
        entry = Entry(f"test_{number}", "run", number, "passed", 1)
        return history.append(tmp_path / "h", entry) if number % 5 else history.merge_into(tmp_path / "h", [entry])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(200)))
    assert sorted(entry.time for entry in history.read(tmp_path / "h")) == list(range(200))


def test_it_keeps_each_tests_latest_runs(tmp_path):
    entries = [Entry("test_often", str(run), run, "passed", run) for run in range(100)] + [
        Entry("test_once", "0", 0, "failed", 7)
    ]
    for _ in range(2):
        history.merge_into(tmp_path / "h", entries)
    kept = history.read(tmp_path / "h")
    assert [entry.time for entry in kept] == [0, *range(80, 100)]
    assert history.durations(kept) == {"test_often": 97, "test_once": 7}


@pytest.mark.parametrize(
    ("text", "message"), [('{"gen_tests_history": 2}', "upgrade gen_tests"), ("my notes", "not a gen_tests history")]
)
def test_another_file_is_left_alone(tmp_path, text, message):
    (path := tmp_path / "h").write_text(text)
    with pytest.raises(InputError, match=message):
        history.merge_into(path, [Entry("test_a", "run", 1, "passed", 1)])
    assert path.read_text() == text
