"""`python -m gen_tests report`."""

from __future__ import annotations

import argparse
import gc
import json
import sys
from pathlib import Path

from gen_tests.base.errors import EXIT_BAD_INPUT, EXIT_FAILED, EXIT_OK
from gen_tests.base.files import write_atomically
from gen_tests.report.collect import collect
from gen_tests.report.data import as_data
from gen_tests.report.html import as_html
from gen_tests.report.junit import as_junit
from gen_tests.report.markdown import as_markdown
from gen_tests.report.text import summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("builds", nargs="+", type=Path, metavar="BUILD", help="several trees or shards merge into one report")
    add("--html", type=Path, metavar="FILE", help="write one self-contained page")
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML, with an entry for each case")
    add("--markdown", type=Path, metavar="FILE", help="write a short summary for a CI job's page or a pull request")
    add("--json", action="store_true", help="print everything as JSON, in place of the summary")
    add("--history", type=Path, metavar="FILE", help="add the runs to this history, which is made if need be")


def run(arguments: argparse.Namespace) -> int:
    gc.disable()  # a large report is millions of objects that all stay, and searching them takes a third of the time
    report = collect(arguments.builds, arguments.history)
    formats = ((arguments.html, as_html), (arguments.junit, as_junit), (arguments.markdown, as_markdown))
    files = {path: write(report) for path, write in formats if path}
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(files)
    print(json.dumps(as_data(report), indent=1) if arguments.json else summary(report))
    if report.damage:
        print(*report.damage, sep="\n", file=sys.stderr)
        return EXIT_BAD_INPUT
    return EXIT_OK if report.is_green else EXIT_FAILED
