"""How many rows of Paddle's distributed suites have a prelude that lets them start warm. None of them is run."""

import argparse
import os
import re
from collections import Counter
from pathlib import Path

import measure
from gen_tests.forkserver import prelude
from gen_tests.forkserver.cold import ColdStart
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol.job import Job, JobKind
from gen_tests.testlist import read_list

SUITES = ("test/collective", "test/auto_parallel/hybrid_strategy")


def why_cold(kind: JobKind, word: str, folder: Path, python_path: list[str]) -> str:
    os.chdir(folder)
    try:
        found = prelude.read(Job(name=word, kind=kind, words=[word]), {"PYTHONPATH": os.pathsep.join(python_path)})
    except ColdStart as why:
        return str(why)
    return f"to be confirmed by the parent: {', '.join(found.packages)}" if found.packages else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="Paddle's repository, which is only read")
    checkout = parser.parse_args().checkout.resolve()
    modules, scripts = {}, {}
    for path in (path for suite in SUITES for path in sorted((checkout / suite).rglob("testslist.csv"))):
        folder = path.parent
        for row in read_list(path, require_files=False).rows:
            if not (module := folder / f"{row.name}.py").is_file():
                continue
            cell = dict(row.envs).get("PYTHONPATH", "").split(":")
            python_path = [str(folder / each) for each in cell] + adapter_for("").shared_helpers(str(checkout))
            modules[module] = (
                "a .sh launcher" if row.launcher else why_cold(JobKind.MODULES, row.name, folder, python_path)
            )
            for name in re.findall(r"""["']([\w./]+\.py)["']""", module.read_text()):
                if (script := folder / name).is_file():
                    scripts[script] = why_cold(JobKind.SCRIPT, str(script), folder, python_path)
    groups = {"rows": modules, "the scripts that they name": scripts}
    counts = [(title, len(found), list(found.values()).count("")) for title, found in groups.items()]
    measure.print_table(("", "in all", "warm"), counts)
    reasons = Counter((title, why) for title, found in groups.items() for why in found.values() if why)
    measure.print_table(("", "why cold", "how many"), [(*key, count) for key, count in reasons.most_common()])


if __name__ == "__main__":
    main()
