"""The pictures that a failed attempt's checks have drawn."""

from __future__ import annotations

import base64
from pathlib import Path

from gen_tests.buildtree import paths
from gen_tests.protocol import events

_MOST_PICTURES = 4


def pictures_in(folder: str) -> list[dict[str, str]]:
    """Each with its title, and as the address of an image, in which a browser runs no script."""
    jobs = [Path(folder), *sorted(Path(folder).glob(f"{paths.LAUNCH_PREFIX}*"))] if folder else []
    drawn = [each for job in jobs for each in _of_failures(job)][:_MOST_PICTURES]
    return [
        {"title": each.title, "source": f"data:image/svg+xml;base64,{base64.b64encode(each.svg.encode()).decode()}"}
        for each in drawn
    ]


def _of_failures(job: Path) -> list[events.Drawn]:
    """A case may have expected its check to fail, and passed. Outside any case, the last picture is the failure's."""
    recorded = [each.event for each in events.EventLog(str(job)).read_all()]
    failed = {getattr(each, "case", "") for each in recorded if events.is_failure(each)}
    last = {each.case: each for each in recorded if isinstance(each, events.Drawn)}
    return [each for case, each in last.items() if case in failed]
