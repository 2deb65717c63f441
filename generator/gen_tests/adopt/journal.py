"""Writing a tree's files so that a rerun can finish after a kill.

A folder is consistent only once its list, its hand-written file and its CMakeLists.txt are all
replaced. So a journal names the files first, and says when their new contents are all on disk.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from gen_tests.base import files
from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.generate import tree

_NAME = ".gen_tests-adopt"
_ALL_STAGED = b"\nstaged\n"


def write_all(root: Path, contents: Mapping[Path, bytes]) -> None:
    if not contents:
        return
    root = root.resolve()
    journal, token = root / _NAME, files.new_token()
    before = {path.relative_to(root).as_posix(): _hash(path) for path in contents}
    try:
        _append(journal, json.dumps({"token": token, "before": before}).encode())
        files.stage(contents, token)
        _append(journal, _ALL_STAGED)
    except BaseException:
        files.discard(contents, token)
        journal.unlink(missing_ok=True)
        raise
    with files.uninterrupted():
        files.commit(contents, token)
        journal.unlink()


def find(folder: Path) -> Path | None:
    """The journal of an adoption that covered this folder, or a part of it, and did not end."""
    if not folder.is_dir():
        return None
    folder = folder.resolve()
    root = tree.tree_root(folder)
    above = [each for each in folder.parents if each.is_relative_to(root)]
    below = [each for each, names in tree.source_folders(folder) if _NAME in names]
    return next((each / _NAME for each in (*above, *below) if (each / _NAME).is_file()), None)


def finish(journal: Path) -> list[Path]:
    """Replaces the files that are left, or gives up an adoption that had replaced none. Returns those replaced."""
    data = journal.read_bytes()
    token, before = _parse(data.partition(b"\n")[0], journal.parent)
    left = [path for path in before if os.path.exists(files.temporary_of(path, token))]
    if not data.endswith(_ALL_STAGED):
        files.discard(left, token)
        left = []
    for path in left:
        if _hash(path) != before[path]:
            new = os.path.basename(files.temporary_of(path, token))
            fix = f"put what you need of {new} into it, delete that file, and run adopt again"
            raise InputError(Diagnostic(path, None, f"was edited after an adopt that was cut short; {fix}"))
    with files.uninterrupted():
        files.commit(left, token)
        journal.unlink()
    return left


def _parse(line: bytes, root: Path) -> tuple[str, dict[Path, str]]:
    """A journal that is not whole was cut short before any other file was written."""
    try:
        record = json.loads(line)
        token, before = record["token"], dict(record["before"])
        inside = [name for name in before if not os.path.isabs(name) and ".." not in Path(name).parts]
        if re.fullmatch(r"[0-9a-f]+", token):
            return token, {root / name: before[name] for name in inside}
    except (ValueError, LookupError, TypeError):
        pass
    return "", {}


def _append(path: Path, data: bytes) -> None:
    with open(path, "ab") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else ""
