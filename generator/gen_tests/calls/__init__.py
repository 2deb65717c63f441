"""Recording the ranks' collective and point-to-point calls, and judging the records. See docs/calls.md.

in a rank:          a framework's hooks -> recorder -> record -> entries -> ring (a file)
on the same host:   collector
in the supervisor:  check -> ledger -> judge -> wording, coverage -> findings
"""

import os

RECORD_SUFFIX = ".calls"
SWITCH_VARIABLE = "GEN_TESTS_CHECK_CALLS"


def records_in(folder: str) -> set[str]:
    try:
        return {name for name in os.listdir(folder) if name.endswith(RECORD_SUFFIX)}
    except FileNotFoundError:
        return set()
