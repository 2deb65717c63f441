"""Comments that say something about the list's folder, such as `# gen_tests: unlisted test_helper.py`."""

from __future__ import annotations

import re

from gen_tests.base.errors import suggest
from gen_tests.model import TestList
from gen_tests.testlist.width import narrow

UNLISTED, NO_SUBDIRECTORY = "unlisted", "no-subdirectory"
# A spreadsheet may put the comment in quotes, and separators after it.
_DIRECTIVE = re.compile(r'^[ \t]*"?#[ \t]*gen_tests:[ \t]*([\w-]+)(.*)', re.MULTILINE | re.IGNORECASE)


def read_directives(testlist: TestList, text: str) -> None:
    known = {UNLISTED: testlist.unlisted, NO_SUBDIRECTORY: testlist.no_subdirectory}
    text = narrow(text)
    for match in _DIRECTIVE.finditer(text) if "#" in text else ():
        if match[1].lower() in known:
            known[match[1].lower()] += re.findall(r"[^\s,;]+", match[2].rstrip('",;\t '))
        else:
            line = text.count("\n", 0, match.start()) + 1
            testlist.warn(line, f'unknown directive "{match[1]}"; {suggest(match[1], known)}')


def directive(word: str, name: str) -> str:
    """Names are patterns, in which `?` stands for what would separate two."""
    pattern = re.sub(r'[\s,;"*\[]', "?", name)
    return f"# gen_tests: {word} {pattern}"
