"""Whether a command only runs the cases of one module. A row of that module then sees each case."""

from __future__ import annotations

import filecmp
import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from gen_tests.adopt import module_text
from gen_tests.adopt.from_build.listing import PlainTest
from gen_tests.model import PYTHON_LAUNCHER

# These change only what is printed.
_NEEDLESS = re.compile(r"-[vqs]+|--verbose|--quiet|--no-header|--(color|tb|capture)=\w+|-r\w+")
# These choose the files, the set-up or the processes, as a module's row does itself.
_OF_THE_ROW = re.compile(r"-c|-n.*|--(config-file|rootdir|confcutdir|pyargs|ignore|numprocesses|collect-only|co)(=.*)?")


class Module(NamedTuple):
    file: Path
    imports_from: str  # the folder that Python has put first on the import path
    pytest_options: str = ""


def run_by(words: list[str], folder: str, test: PlainTest) -> Module | None:
    """`folder` is where the command runs."""
    if os.path.basename(words[0]) in ("pytest", "py.test"):
        module = _under_pytest(words[1:], folder, test)
        return module and module._replace(imports_from="")
    program, *arguments = words
    if program != "python" or not arguments:
        return None
    if arguments[:2] == ["-m", "pytest"]:
        return _under_pytest(arguments[2:], folder, test)
    names = [word for word in arguments if word not in ("-v", "--verbose")]
    if names[:2] == ["-m", "unittest"]:
        return _by_name(names[2:], folder, test)
    if os.path.basename(arguments[0]) == PYTHON_LAUNCHER:
        return _by_name(arguments[1:], folder, test)
    file = _source_of(names[0], folder, test) if len(names) == 1 else None
    text = module_text.parsed(file) if file else None
    if not file or not text or not module_text.main_only_runs_its_cases(text):
        return None
    return Module(file, os.path.dirname(os.path.normpath(os.path.join(folder, names[0]))))


def _under_pytest(arguments: list[str], folder: str, test: PlainTest) -> Module | None:
    files = [word for word in arguments if word.endswith(".py") and not word.startswith("-")]
    options = [word for word in arguments if word not in files and not _NEEDLESS.fullmatch(word)]
    names_more = any("::" in word or os.path.exists(os.path.join(folder, word)) for word in options)
    if len(files) != 1 or names_more or any(map(_OF_THE_ROW.fullmatch, options)):
        return None
    file = _source_of(files[0], folder, test)
    return Module(file, folder, shlex.join(options)) if file else None


def _by_name(names: list[str], folder: str, test: PlainTest) -> Module | None:
    if len(names) != 1:
        return None
    path = names[0] if names[0].endswith(".py") else names[0].replace(".", "/") + ".py"
    file = _source_of(path, folder, test)
    return Module(file, folder) if file else None


def _source_of(path: str, folder: str, test: PlainTest) -> Path | None:
    """Many projects copy their modules into the build tree, and run them there."""
    file = Path(os.path.normpath(os.path.join(folder, path)))
    if file.is_relative_to(test.binary) and test.binary != test.source:
        original = test.source / file.relative_to(test.binary)
        is_a_copy = original.is_file() and (not file.exists() or filecmp.cmp(original, file, shallow=False))
        return original if is_a_copy and original.suffix == ".py" else None
    return file if file.is_file() and file.suffix == ".py" else None
