"""`python -m gen_tests launch`."""

from __future__ import annotations

import argparse
import math

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.frameworks.registry import adapter_for
from gen_tests.supervisor.entry import client


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--ranks", type=int, default=2, metavar="N", help="how many ranks (default: 2)")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="then print every stack and fail")
    parser.add_argument("--framework", default="", metavar="NAME", help="of the ranks (default: paddle)")
    parser.add_argument("script")
    parser.add_argument("args", nargs=argparse.REMAINDER, help="passed to the script")


def run(arguments: argparse.Namespace) -> int:
    if arguments.ranks < 1:
        raise InputError(f"-n is {arguments.ranks}; give 1 or more ranks")
    if arguments.timeout is not None and not 0 < arguments.timeout < math.inf:
        raise InputError(f"--timeout is {arguments.timeout:g}; give a positive number of seconds")
    adapter_for(arguments.framework)
    try:
        script = client.find_script(arguments.script)
    except FileNotFoundError:
        raise InputError(Diagnostic(arguments.script, None, "no such script; check the path")) from None
    result = client.run_script(
        script, arguments.ranks, arguments.args, timeout=arguments.timeout, framework=arguments.framework
    )
    return result.exit_code
