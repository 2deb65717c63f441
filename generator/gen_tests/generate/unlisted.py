"""Test files that nothing registers, and that would therefore never run."""

from __future__ import annotations

import os
import re
from fnmatch import fnmatchcase

from gen_tests.base.errors import Diagnostic
from gen_tests.generate.tree import HANDWRITTEN_NAME, read_cmake
from gen_tests.model import TestList
from gen_tests.testlist.directives import UNLISTED


def unlisted_files(testlist: TestList) -> list[Diagnostic]:
    folder = testlist.path.parent
    named = {row.name for row in testlist.rows}
    named.update(os.path.basename(word).removesuffix(".py") for row in testlist.rows for word in row.command)
    named.update(re.findall(r"[\w+-]+", read_cmake(folder / HANDWRITTEN_NAME) or ""))
    files = [name for name in os.listdir(folder) if name.startswith("test_") and name.endswith(".py")]
    return [
        Diagnostic(testlist.path, None, f"no row names {name}; add one, or `# gen_tests: {UNLISTED} {name}`", "warning")
        for name in sorted(name for name in files if name[:-3] not in named and name != "test_runner.py")
        if not any(fnmatchcase(each, pattern) for pattern in testlist.unlisted for each in (name, name[:-3]))
    ]
