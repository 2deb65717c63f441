"""For tests of compiled programs that crash, or that a sanitizer reports."""

import json
import re
import shutil

import pytest

from support import run


def build(project, compiler, source, name, *flags):
    """With debug information, unless the flags take that back."""
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    shutil.copy(source, project.suite)
    said = run(compiler, "-g", project.suite / source.name, "-o", project.suite / name, "-pthread", *flags, status=None)
    if lacks := re.search(r"cannot find .*|\S+: No such file", said):
        pytest.skip(f"{compiler} lacks a part: {lacks[0]}")
    assert (project.suite / name).exists(), said


def with_lines(text, source):
    """`@name` becomes the file and the line that ends in that comment."""
    lines = {line.rpartition("// ")[2]: number for number, line in enumerate(source.read_text().splitlines(), 1)}
    return re.sub(r"@(\w+)", lambda name: f"{source.name}:{lines[name[1]]}", text)


def result_of(project, name):
    return json.loads((project.build / "GenTests/tests" / name / "1/result.json").read_text())


def check(project, outcomes, name, source, cause):
    """A blank cause is that of a test that passes."""
    status, output = outcomes[name]
    assert status == ("Failed" if cause else "Passed"), output
    assert re.fullmatch(with_lines(cause, source), result_of(project, name)["cause"]), output
