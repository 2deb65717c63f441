"""Writing files so that a reader never sees half of one. Without pathlib, which every test would pay for."""

from __future__ import annotations

import contextlib
import os
import select
import signal
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

PathLike = str | os.PathLike[str]
_Path = TypeVar("_Path", bound=PathLike)


def write_atomically(contents: Mapping[_Path, bytes], *, durable: bool = True) -> None:
    """Replace every file, or none if one cannot be written. Permissions and symlinks stay."""
    token = new_token()
    try:
        stage(contents, token, durable=durable)
        commit(contents, token)
    finally:
        discard(contents, token)


def new_token() -> str:
    """What tells one writer's temporary files from another's."""
    return os.urandom(4).hex()


def temporary_of(path: PathLike, token: str) -> str:
    folder, name = os.path.split(_behind_link(path))
    return os.path.join(folder, f".{name}.{token}.tmp")


def _behind_link(path: PathLike) -> str:
    return os.path.realpath(path) if os.path.islink(path) else os.fspath(path)


def stage(contents: Mapping[_Path, bytes], token: str, *, durable: bool = True) -> None:
    for path, content in contents.items():
        temporary = temporary_of(path, token)
        try:
            with open(temporary, "xb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        with contextlib.suppress(FileNotFoundError):
            os.chmod(temporary, os.stat(path).st_mode)


def commit(paths: Iterable[PathLike], token: str) -> None:
    with uninterrupted():
        for path in paths:
            os.replace(temporary_of(path, token), _behind_link(path))


def discard(paths: Iterable[PathLike], token: str) -> None:
    with uninterrupted():
        for path in paths:
            with contextlib.suppress(OSError):
                os.unlink(temporary_of(path, token))


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the block is done. Windows cannot hold them back."""
    if os.name != "posix":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def is_within(path: str, folder: str) -> bool:
    """Whether the path is the folder or lies below it, going by their text."""
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def folders_above(path: str) -> list[str]:
    """The nearest first."""
    folders = [os.path.dirname(path)]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def write_all(descriptor: int, data: bytes) -> None:
    """To a pipe or a terminal, whose reader may be slow, or gone."""
    with contextlib.suppress(OSError):
        while data:
            select.select([], [descriptor], [])
            with contextlib.suppress(BlockingIOError):
                data = data[os.write(descriptor, data) :]
