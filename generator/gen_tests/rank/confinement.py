"""Keeping a Python below a test, and what it starts, on the test's own devices, whichever it names."""

from __future__ import annotations

import functools
import os
import subprocess
from collections.abc import Callable, Mapping
from typing import Any

from gen_tests.protocol import variables
from gen_tests.resources.own_devices import OwnDevices
from gen_tests.resources.vendors import ORDER_VARIABLE

# Kept here because a test may clear its environment.
_own: OwnDevices | None = None
_passed_on: dict[str, str] = {}
_is_installed = False


def confine() -> None:
    global _own, _passed_on, _is_installed
    _own = OwnDevices.named_in(os.environ)
    if not _own and variables.CHECKOUT not in os.environ:  # a child that lost this would run the wheel's Python
        return
    _passed_on = {name: value for name, value in os.environ.items() if variables.is_for(name, variables.FOR_ANY_PYTHON)}
    if _own and ORDER_VARIABLE in os.environ:  # without it, the same number may be another test's GPU
        _passed_on[ORDER_VARIABLE] = os.environ[ORDER_VARIABLE]
    os.environ.update(_translated(_own, os.environ) if _own else {})
    if not _is_installed:
        _is_installed = True
        _watch_own_environment()
        _watch_children()


def _watch_own_environment() -> None:
    """os.environ keeps what the test has put there. The driver, and any child, reads the translation."""
    put, unset = os.putenv, os.unsetenv

    @functools.wraps(put)
    def putenv(name: Any, value: Any, /) -> None:
        if _own and os.fsdecode(name) in _own.variables:
            value = _value_for(_own, os.fsdecode(value))
        put(name, value)

    @functools.wraps(unset)
    def unsetenv(name: Any, /) -> None:
        if _own and os.fsdecode(name) in _own.variables:
            put(name, _value_for(_own, None))
        elif os.fsdecode(name) == ORDER_VARIABLE and ORDER_VARIABLE in _passed_on:
            put(name, _passed_on[ORDER_VARIABLE])
        elif os.fsdecode(name) not in (variables.CHECKOUT, variables.PACKAGES) or variables.CHECKOUT not in _passed_on:
            unset(name)

    os.putenv, os.unsetenv = putenv, unsetenv


def _watch_children() -> None:
    """A child with an environment of the test's making may be no Python, or may have lost our hook."""
    popen: Any = subprocess.Popen
    popen.__init__ = _with_confined_env(popen.__init__, position=11)
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        if original := getattr(os, name, None):
            setattr(os, name, wrapper := _with_confined_env(original, position=2))
            if original in os.supports_fd:
                os.supports_fd.add(wrapper)


def _with_confined_env(start: Callable[..., Any], position: int) -> Callable[..., Any]:
    @functools.wraps(start)
    def start_confined(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position:
            args = (*args[:position], _confined(args[position]), *args[position + 1 :])
        elif "env" in kwargs:
            kwargs["env"] = _confined(kwargs["env"])
        return start(*args, **kwargs)

    return start_confined


def _confined(env: Any) -> Any:
    if not isinstance(env, Mapping):
        return env
    try:
        as_text = {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}
    except TypeError:
        return env  # for Python to refuse in its own words
    # A launch() gives its ranks devices of their own.
    own = OwnDevices.named_in(as_text) or _own
    return _passed_on | as_text | (_translated(own, as_text) if own else {})


def _translated(own: OwnDevices, env: Mapping[str, str]) -> dict[str, str]:
    # Where one of the variables is set, adding another would overrule it.
    names = [name for name in own.variables if name in env] or own.variables
    return {name: _value_for(own, env.get(name)) for name in names}


def _value_for(own: OwnDevices, value: str | None) -> str:
    if complaint := own.complaint_about(value):
        from gen_tests.protocol import recorder

        recorder.note(f"the test {complaint}")
    return ",".join(own.translate(value))
