"""Whatever happens to the sources, and whatever a test does, the next test sees the sources."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gen_tests.supervisor.prepare import mirror, sources
from gen_tests.supervisor.prepare.mirror import Mirror
from gen_tests.supervisor.prepare.sources import Extent
from support import write

NAMES = st.sampled_from(["a", "a/b", "a/b/c", "a/x.py", "a/b/d.txt", "a/e.txt", "f", "f/g.txt", "f/y.py", ".h/i.txt"])
EDITS = st.lists(
    st.tuples(
        st.sampled_from(["write", "folder", "remove", "rename", "link", "copy over", "same size and time"]), NAMES
    ),
    max_size=5,
)
ROUNDS = st.lists(st.tuples(EDITS, st.sampled_from(["", "a", "f"]), EDITS, st.booleans()), min_size=1, max_size=5)


def contents(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        found |= {os.path.relpath(f"{parent}/{name}", folder): None for name in folders}
        found |= {os.path.relpath(f"{parent}/{name}", folder): seen(Path(parent, name)) for name in files}
    return found | {"through the link": seen(Path(folder, "current"))}


def seen(path):
    return sorted(os.listdir(path)) if path.is_dir() else path.exists() and path.read_text()


def edit(folder, action, name, text):
    path = folder / name
    try:
        if action == "write":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        elif action == "folder":
            path.mkdir(parents=True)
        elif action == "rename":
            path.rename(folder / "renamed")
        elif action == "link":
            (folder / "current").unlink(missing_ok=True)
            (folder / "current").symlink_to(name)
        elif action == "copy over":  # which also copies the folder's time
            shutil.copytree(folder / "f", folder / "a", dirs_exist_ok=True)
        elif action == "same size and time":
            before = path.stat()
            path.write_text("x" * before.st_size)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        elif path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    except OSError:
        pass  # this edit does not fit the tree as it is


@pytest.fixture(autouse=True, scope="module")
def _every_stamp_is_trusted():
    """Or the mirror would copy our young files afresh each time, and prove nothing."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mirror, "_NANOSECONDS_TO_TRUST", -(10**10))
        yield


def updated(root, top, own=""):
    made = Mirror(Extent(str(root / own), str(root), str(root)), str(top))
    made.update()
    return made, Path(f"{top}{root}")


@given(ROUNDS)
@example([([], "a", [("copy over", "a")], True), ([], "a", [], True)])
@example([([("link", "a")], "", [("same size and time", "a/x.py")], False), ([("link", "f")], "", [], True)])
def test_each_test_sees_the_sources(rounds):
    with tempfile.TemporaryDirectory() as name:
        root, top = Path(name, "sources"), Path(name, "mirror")
        write(root, {"a/b/d.txt": "d", "a/x.py": "x", "f/g.txt": "g"})
        for number, (users_edits, own, tests_edits, is_tidied) in enumerate(rounds):
            let_the_clock_tick(name)
            for action, path in users_edits:
                edit(root, action, path, f"user {number}")
            expected = contents(root)
            made, copy = updated(root, top, own if (root / own).is_dir() else "")
            assert contents(copy) == expected
            let_the_clock_tick(name)
            for action, path in tests_edits:
                edit(copy, action, path, f"test {number}")
            written = {path for path, text in contents(copy).items() if text == f"test {number}"}
            if is_tidied:  # or else its supervisor was killed
                made.tidy(keep_in=f"{name}/kept{number}")
                assert written - {"current", "through the link"} <= contents(f"{name}/kept{number}").keys()
            assert contents(root) == expected


def let_the_clock_tick(folder):
    """The file system's, as it does between any two runs."""
    clock = Path(folder, "clock")
    clock.touch()
    before = clock.stat().st_ctime_ns
    while clock.stat().st_ctime_ns == before:
        clock.touch()


def test_what_has_not_changed_is_not_copied_again(tmp_path):
    write(tmp_path, {"sources/a.txt": "a"})
    stamps = [updated(tmp_path / "sources", tmp_path / "mirror")[1].joinpath("a.txt").stat()]
    let_the_clock_tick(tmp_path)
    stamps.append(updated(tmp_path / "sources", tmp_path / "mirror")[1].joinpath("a.txt").stat())
    assert stamps[0].st_ctime_ns == stamps[1].st_ctime_ns


def test_a_large_file_that_has_become_small_is_a_copy(tmp_path):
    write(tmp_path, {"sources/data": ""})
    os.truncate(tmp_path / "sources/data", 65 * 2**20)
    assert updated(tmp_path / "sources", tmp_path / "mirror")[1].joinpath("data").is_symlink()
    (tmp_path / "sources/data").write_text("small")
    updated(tmp_path / "sources", tmp_path / "mirror")[1].joinpath("data").write_text("the test's")
    assert (tmp_path / "sources/data").read_text() == "small"


def test_in_a_large_project_the_nearest_files_are_the_copies(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_BYTES_COPIED_ELSEWHERE", 5000)
    write(tmp_path, {f"sources/{name}": "x" for name in ("a/far", "t/near", "t/own/1", "t/own/2", "z/far")})
    made, copy = updated(tmp_path / "sources", tmp_path / "mirror", "t/own")
    assert sorted(str(each.relative_to(copy)) for each in copy.rglob("*") if each.is_symlink()) == ["a/far", "z/far"]
    assert made.survey.is_too_large


def test_a_damaged_index_heals(tmp_path):
    write(tmp_path, {"sources/a/b.txt": "b", f"mirror{tmp_path}/sources/a/stale.txt": "", "mirror.index": b"\0\0\0"})
    assert contents(updated(tmp_path / "sources", tmp_path / "mirror")[1]) == contents(tmp_path / "sources")
