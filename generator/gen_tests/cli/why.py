"""`python -m gen_tests why`."""

from __future__ import annotations

import argparse
import gc
from pathlib import Path

from gen_tests.base.errors import EXIT_FAILED, EXIT_OK
from gen_tests.explain import explain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a test, a row or a test file")
    parser.add_argument(
        "--build", type=Path, default=Path("build"), metavar="DIR", help="the build tree (default: build)"
    )


def run(arguments: argparse.Namespace) -> int:
    gc.set_threshold(100_000)  # rows live until the end
    answer = explain(arguments.name, arguments.build)
    print("\n".join(answer.lines))
    return EXIT_OK if answer.is_registered else EXIT_FAILED
