"""The two ways to describe a side of a comparison."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Result
from gen_tests.supervisor.entry import client

_DEFAULT_RESULT = "result.txt"
_LAST_OUTPUT_BYTES = 2000


@dataclass(frozen=True)
class Script:
    """A Python script on `ranks` ranks, as `launch` runs it. It writes its numbers to the file `result`."""

    path: str | os.PathLike[str]
    ranks: int = 1
    args: Sequence[object] = ()
    _: KW_ONLY
    env: Mapping[str, object] | None = None
    result: str | os.PathLike[str] = _DEFAULT_RESULT

    def __post_init__(self) -> None:
        client.check_ranks(self.ranks)
        _refuse_string("args", self.args)
        # Found now, so that a misspelt reference does not wait for the candidate's whole run.
        object.__setattr__(self, "path", client.find_script(self.path))


@dataclass(frozen=True)
class Command:
    """A program and its arguments, run without a shell. It writes its numbers to the file `result`."""

    words: Sequence[object]
    _: KW_ONLY
    env: Mapping[str, object] | None = None
    result: str | os.PathLike[str] = _DEFAULT_RESULT

    def __post_init__(self) -> None:
        _refuse_string("words", self.words)
        if not self.words:
            raise ValueError("words is empty; pass the program and its arguments")


def run(side: Script | Command, folder: Path, timeout: float | None) -> Result:
    """Run it in `folder`, with its logs in a subfolder, where they cannot be taken for its result."""
    logs = folder / "logs"
    if isinstance(side, Script):
        return client.run_script(
            side.path, side.ranks, side.args, env=side.env, timeout=timeout, cwd=folder, folder=logs
        )
    outcome = client.run_command(side.words, env=side.env, timeout=timeout, cwd=folder, folder=logs)
    # A status alone does not say why a command failed.
    last_output = tail(paths.log_file(logs, 0), _LAST_OUTPUT_BYTES)
    return replace(outcome, report=f"{outcome.report}\n{last_output}".rstrip())


def _refuse_string(name: str, words: object) -> None:
    if isinstance(words, str | bytes | os.PathLike):
        raise TypeError(f"{name} is {words!r}; pass a list, with one item for each argument")
