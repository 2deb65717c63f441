"""What a registered test gets, and how to run it outside CTest."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from gen_tests.buildtree import manifest
from gen_tests.model import Row
from gen_tests.protocol.placement import Need
from gen_tests.resources import devices
from gen_tests.schedule.listing import Listed
from gen_tests.testlist.command import join


def describe(test: Listed, row: Row | None) -> list[str]:
    labels = test.properties.get("LABELS", [])
    if test.command[1:3] == ["-m", "gen_tests.run"]:
        spec = manifest.read_one(test.command[3], test.command[4], {})
        ranks, nodes, need, part = spec.ranks, spec.nodes, spec.need, spec.part
        ports = f"{spec.num_port} from PADDLE_DIST_UT_PORT, leased when it starts"
        command = shlex.join(test.command)
    else:
        ranks, nodes, need = 0, 1, devices.need_of("", 0, manifest.labels_as_paddle_reads(test.name, labels), False)
        part = ""
        first = re.search(r"PADDLE_DIST_UT_PORT=([0-9]+)", " ".join(test.command))
        ports = f"{row.num_port if row else 'some'} from {first[1]}, fixed" if first else "none"
        command = _command_under_a_hosts_macro(test)
    seconds = test.properties.get("TIMEOUT")
    facts = {
        "ranks": f"{ranks}{f', over {nodes} hosts' * (nodes > 1)}" if ranks else "one process, which may launch more",
        "GPUs": _gpus(need),
        "ports": ports,
        "timeout": f"{seconds:g} s" if seconds else "CTest's default",
        "labels": " ".join(labels) or "none",
        "framework": row.framework if row else "",
        "command": join(row.command) if row else "",
        "part": part.replace("/", " of "),
        "folder": row.working_directory and test.properties.get("WORKING_DIRECTORY", "") if row else "",
        "owner": row.owner if row else "",
        "notes": row.notes if row else "",
        "run it": command,
    }
    return [f"  {name + ':':8} {fact}" for name, fact in facts.items() if fact]


def _gpus(need: Need) -> str:
    if not need.count:
        return "none"
    amount = "all" if need.takes_all else f"{need.count * need.share:g}"
    return f"{amount}; with fewer, it {'skips' if need.required else 'runs on the CPU'}"


def _command_under_a_hosts_macro(test: Listed) -> str:
    if not test.command:
        return "its program does not exist yet; build the project"
    variables = test.properties.get("ENVIRONMENT", [])
    folder = Path(test.properties.get("WORKING_DIRECTORY", "."))
    return f"cd {shlex.quote(str(folder))} && {shlex.join([*['env'] * bool(variables), *variables, *test.command])}"
