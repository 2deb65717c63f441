"""One test's life: ports, devices, ranks, supervision, outcome.

Every test pays for what this package imports. It therefore does without typing, dataclasses
and pathlib, and imports psutil, subprocess and the like only where they are needed.
"""
