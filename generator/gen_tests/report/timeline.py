"""When each device, or each worker, was busy with which test."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from gen_tests.base.wording import grouped
from gen_tests.report.outcomes import Attempt, Report, Run, Test

# A test's clock starts and stops a moment away from CTest's.
_SLACK_SECONDS = 0.06


class Bar(NamedTuple):
    start: float  # from the beginning of its run
    seconds: float
    test: int  # its index in the report
    status: str
    strip: int = 0  # within its lane, since tests may share a device


class Lane(NamedTuple):
    name: str
    idle: float | None  # the share of its run; unknown if some tests are not on the timeline
    bars: list[Bar]
    seconds: float  # of its run


def lanes(report: Report) -> Iterator[Lane]:
    first_test = 0
    for run in report.runs:
        by_name = _bars_by_lane(run, first_test)
        first_test += len(run.tests)
        length = max((bar.start + bar.seconds for bars in by_name.values() for bar in bars), default=0)
        prefix = f"shard {run.shard['index']}" if run.shard else run.build
        is_complete = not untimed(run)
        for name, bars in by_name.items():
            idle = round(1 - _busy_seconds(bars) / length, 3) if length else 1
            title = f"{prefix}, {name}" if len(report.runs) > 1 else name
            yield Lane(title, idle if is_complete else None, bars, round(length, 3))


def untimed(run: Run) -> list[Test]:
    """Those that ran, and that only CTest watched. It does not say when, or on which devices."""
    return [test for test in run.tests if not test.disabled and any(map(_is_untimed, test.attempts))]


def _is_untimed(attempt: Attempt) -> bool:
    has_run = attempt.logs or not attempt.has_failed
    return not attempt.started and bool(has_run)


def _bars_by_lane(run: Run, first_test: int) -> dict[str, list[Bar]]:
    on_devices: dict[str, list[Bar]] = {device: [] for device in run.devices}
    without_devices = []
    for index, test in enumerate(run.tests, first_test):
        for attempt in test.attempts:
            if attempt.started:
                start = round(max(attempt.started - (run.started or attempt.started), 0), 3)
                bar = Bar(start, attempt.seconds, index, attempt.status)
                for device in attempt.devices:
                    on_devices.setdefault(device, []).append(bar)
                if not attempt.devices:
                    without_devices.append(bar)
    workers = grouped((f"worker {bar.strip + 1}", bar._replace(strip=0)) for bar in _in_strips(without_devices))
    return {f"GPU {device}": list(_in_strips(bars)) for device, bars in on_devices.items()} | workers


def _in_strips(bars: list[Bar]) -> Iterator[Bar]:
    """In the order of their starts, each in the first strip that is free."""
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for bar in sorted(bars, key=lambda bar: (bar.start, bar.test)):
        while busy and busy[0][0] <= bar.start + _SLACK_SECONDS:
            heapq.heappush(free, heapq.heappop(busy)[1])
        strip = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (bar.start + bar.seconds, strip))
        yield bar._replace(strip=strip)


def _busy_seconds(bars: list[Bar]) -> float:
    """Tests that share a device overlap."""
    total = covered = 0.0
    for bar in bars:
        total += max(bar.start + bar.seconds - max(bar.start, covered), 0)
        covered = max(covered, bar.start + bar.seconds)
    return total
