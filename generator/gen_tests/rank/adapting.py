"""Letting a framework's adapter act on this process, once the framework is imported."""

from __future__ import annotations

from gen_tests.base.errors import InputError, cause_of
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import current, recorder

_adapted: list[str] = []


def adapt(framework: str) -> None:
    try:
        adapter = adapter_for(framework)
    except InputError as error:  # this may be another Python than the test's
        recorder.note(cause_of(error))
        return
    _adapted.append(framework)
    adapter.adapt(current.is_rank)
    if not current.is_rank:  # such as a row's command, whose end we do not see
        recorder.world(framework, 0)


def report_frameworks() -> None:
    """At a rank's end, so that the supervisor can tell if the ranks were started for another framework."""
    for framework in _adapted:
        recorder.world(framework, 0)
