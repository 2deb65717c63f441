"""The fragments of gen_tests_add(), in the build tree.

Beside each is a stamp: what it was made from, the files that its rows need, and its
warnings. While the stamp fits, cmake/internal/fragment.cmake does not start Python.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.base.files import write_atomically
from gen_tests.generate import ports, tree
from gen_tests.generate.plan import warnings_or_raise
from gen_tests.generate.render import render
from gen_tests.model import TestList
from gen_tests.testlist import read_list


@dataclass(frozen=True)
class Fragments:
    folder: Path
    generator_key: str
    fixed_ports: bool

    def make(self, list_path: Path, fragment: Path) -> list[Diagnostic]:
        """Returns the warnings. Raises InputError with the mistakes."""
        sources = self._sources(list_path)
        return self._write(read_list(list_path), fragment, sources)

    def make_ahead(self, root: Path, like: Path) -> None:
        """For the lists that the project is likely to add next. A mistake is reported when one is added."""
        for list_path in _lists_like(root, like):
            name = hashlib.md5(os.fsencode(list_path.as_posix()), usedforsecurity=False).hexdigest()
            fragment = self.folder / f"{name}.cmake"
            with contextlib.suppress(InputError, OSError):
                sources = self._sources(list_path)
                if not _made_from(fragment).startswith(sources):
                    testlist = read_list(list_path)
                    # Fixed ports are few, and the project may never add this list.
                    if not (self.fixed_ports and ports.claims(testlist)):
                        self._write(testlist, fragment, sources)

    def _sources(self, list_path: Path) -> str:
        """Taken before the list is read, so that an edit in between cannot pass for done."""
        list_hash = ""
        if list_path.is_file():
            with contextlib.suppress(OSError):  # reading the list says what is wrong
                list_hash = hashlib.sha256(list_path.read_bytes()).hexdigest()
        handwritten = "handwritten" if list_path.with_name(tree.HANDWRITTEN_NAME).exists() else "alone"
        return f"{self.generator_key} {'fixed' if self.fixed_ports else 'leased'} {handwritten} {list_hash} "

    def _write(self, testlist: TestList, fragment: Path, sources: str) -> list[Diagnostic]:
        first_ports = self._ports(testlist, fragment)
        warnings = warnings_or_raise([testlist])
        includes = testlist.path.with_name(tree.HANDWRITTEN_NAME).exists()
        text = render(testlist, first_ports, includes=includes, in_build_tree=True).encode(errors="surrogateescape")
        folder = testlist.path.parent.as_posix()
        stamp = {
            "made_from": sources + hashlib.sha256(text).hexdigest(),
            "files": ";".join(os.path.join(folder, name) for name in sorted(testlist.needed_files)),
            "warnings": "\n".join(map(str, warnings)),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        # The stamp's hash shows a fragment that a power cut has damaged, so neither waits for the disk.
        write_atomically({fragment: text, _stamp_of(fragment): json.dumps(stamp).encode()}, durable=False)
        return warnings

    def _ports(self, testlist: TestList, fragment: Path) -> dict[str, int]:
        """The other fragments are the rest of this one's tree."""
        wanted = ports.claims(testlist) if self.fixed_ports else []
        if not wanted:
            return {}
        held = {each: ports.held_ports(tree.read_cmake(each) or "") for each in self.folder.glob("*.cmake")}
        own = held.pop(fragment, {})
        reserved = [each for other in held.values() for each in other.values()]
        return ports.assign(wanted, {testlist.path: own}, reserved)[testlist.path]


def _lists_like(root: Path, example: Path) -> Iterator[Path]:
    """Those with the example's name anywhere, and its neighbours of the same kind."""
    for folder, names in tree.source_folders(root):
        for name in names:
            if name == example.name or (folder == example.parent and name.endswith(".csv")):
                yield folder / name


def _stamp_of(fragment: Path) -> Path:
    return fragment.with_name(f"{fragment.name}.json")


def _made_from(fragment: Path) -> str:
    try:
        return str(json.loads(_stamp_of(fragment).read_bytes())["made_from"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""
