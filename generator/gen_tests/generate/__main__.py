"""`python -m gen_tests.generate`: what the CMake package asks of the generator while it configures."""

import argparse
import gc
import os
import sys
from pathlib import Path

from gen_tests.base.errors import exit_on_bad_input, exit_on_termination
from gen_tests.generate.fragments import Fragments
from gen_tests.generate.plan import is_behind_its_list


def _fragment(arguments: argparse.Namespace) -> None:
    fragments = Fragments(arguments.fragment.parent, arguments.key, arguments.ports == "fixed")
    for warning in fragments.make(arguments.list, arguments.fragment):
        print(warning, file=sys.stderr)
    if arguments.others:
        fragments.make_ahead(arguments.others, arguments.list)


def _outdated(arguments: argparse.Namespace) -> None:
    sys.stdout.buffer.write(os.fsencode(";".join(path for path in arguments.lists if is_behind_its_list(Path(path)))))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    fragment = commands.add_parser("fragment", help="generate a list into the build tree")
    fragment.add_argument("list", type=Path)
    fragment.add_argument("fragment", type=Path)
    fragment.add_argument("key", help="stands for this version of the generator")
    fragment.add_argument("ports", choices=["fixed", "leased"])
    fragment.add_argument("--others", type=Path, help="also generate the lists below this folder")
    fragment.set_defaults(run=_fragment)
    outdated = commands.add_parser("outdated", help="print the lists whose generated CMakeLists.txt has other tests")
    outdated.add_argument("lists", nargs="+")
    outdated.set_defaults(run=_outdated)
    return parser


if __name__ == "__main__":
    gc.disable()  # rows live until the end
    exit_on_termination()
    asked = _parser().parse_args()
    with exit_on_bad_input():
        asked.run(asked)
