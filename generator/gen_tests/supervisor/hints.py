"""The cure for a failure that comes of how a test is run, as is usual in a suite that has just been moved.

A hint changes no outcome.
"""

from __future__ import annotations

import dataclasses
import glob
import os
import re

from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Result
from gen_tests.frameworks.registry import adapters_with
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job

_ADDRESS_IN_USE = r"(?im)^.*(?:address already in use|EADDRINUSE).*"
_LACKS_A_FILE = r"(?im)^.*(?:no such file|not found|(?:not|n't|unable to|failed to) (?:exist|open|find|read|load)).*"
_NO_SUCH_FILE = r"No such file or directory: '([^']+)'"
_MOST_NAMES = 50


def added_to(result: Result, job: Job, last_output: dict[int, str]) -> Result:
    """For the failure of a row's test, whose paths are still those of its mirror."""
    # Where cases have failed, what else was printed may be of errors that they expect.
    text = "\n".join([result.report, *(() if result.failed else last_output.values())])
    if cure := _needs_a_launcher(job, result, text) or _port_is_taken(text) or _file_is_elsewhere(job, text):
        return dataclasses.replace(result, cause=f"{result.cause}; {cure}", report=f"{result.report}\nhint: {cure}")
    if _is_mirrored(job) and any(_from_the_lists_folder(job, name) for name in re.findall(_NO_SUCH_FILE, text)):
        cure = "if another test or CMake makes that file, set the row's working_directory; a mirror has only sources"
        return dataclasses.replace(result, report=f"{result.report}\nhint: {cure}")
    return result


def _needs_a_launcher(job: Job, result: Result, text: str) -> str:
    has_ranks = job.ranks or result.first_rank is not None
    for adapter in () if has_ranks else adapters_with(job.framework):
        if adapter.without_launcher and re.search(adapter.without_launcher, text):
            return f"it is written for a launcher, so set its ranks cell to 2 or more, and framework to {adapter.name}"
    return ""


def _port_is_taken(text: str) -> str:
    if not (line := re.search(_ADDRESS_IN_USE, text)):
        return ""
    number = re.search(r"(?i)\bport:? (\d+)|[\d\]]:(\d{4,5})\b|', (\d{4,5})\)", line[0])
    port = f"port {number[number.lastindex or 0]}" if number else "its port"
    return (
        f"{port} is taken, perhaps by a test that runs at the same time, so set run_serial in the rows that fix "
        f"their port, or have them take a free one from {variables.PORT}"
    )


def _file_is_elsewhere(job: Job, text: str) -> str:
    """Only if a file that the failure names is really there."""
    if not _is_mirrored(job):
        return ""
    words = (word.rstrip(".") for line in re.findall(_LACKS_A_FILE, text) for word in _paths_in(line))
    names = [name for word in dict.fromkeys(words) if (name := _from_the_lists_folder(job, word))]
    build = paths.build_of(job.folder)
    in_the_project = os.path.relpath(job.source, job.env[variables.PROJECT])
    for name in names[:_MOST_NAMES]:
        if os.path.lexists(os.path.join(job.source, name)):
            continue
        if os.path.isfile(os.path.join(job.binary, name)):
            folder = os.path.normpath(os.path.join("${CMAKE_BINARY_DIR}", os.path.relpath(job.binary, build)))
            return f"{name} is in the build tree, so set the row's working_directory to {folder}"
        if writer := _who_wrote(os.path.normpath(os.path.join(in_the_project, name)), build, job):
            return f"{writer} wrote {name} into a mirror of its own, so give both rows one working_directory"
    return ""


def _who_wrote(path: str, build: str, job: Job) -> str:
    """`path` is from the project's top."""
    pattern = os.path.join(paths.work_folder(os.path.join("*", "*")), glob.escape(path))
    folder = paths.tests_folder(build)
    files = [each for each in glob.glob(pattern, root_dir=folder) if os.path.isfile(os.path.join(folder, each))]
    tests = {each.partition(os.sep)[0] for each in files} - {os.path.basename(os.path.dirname(job.folder))}
    return min(tests, default="")


def _paths_in(line: str) -> list[str]:
    return [*re.findall(r"(?<!\w)['\"]([^'\"]+)['\"]", line), *re.findall(r"[\w./+-]+", line)]


def _is_mirrored(job: Job) -> bool:
    return variables.MIRROR in job.env


def _from_the_lists_folder(job: Job, path: str) -> str:
    """Blank for a path outside the mirror."""
    if not os.path.isabs(path):
        return path
    return os.path.relpath(path, job.cwd) if path.startswith(job.env[variables.MIRROR] + os.sep) else ""
