"""Under a host's macros, Paddle's lists register what Paddle's generator does."""

import json
import re

import pytest

from gen_tests.model import CONFIGURATIONS
from gen_tests.testlist import read_list
from support import WITH_HOST_MACROS, shared, write


def in_expected_form(name, test):
    macro, target, timeout, *envs = test["command"][3:]
    return {
        "name": name,
        "macro": macro,
        "target": target,
        "timeout_argument": timeout[1:],
        "envs": [re.sub(r"(?<=^PADDLE_DIST_UT_PORT=)\d+", "PORT", env) for env in envs],
        "labels": test.get("LABELS", []),
        "timeout": test.get("TIMEOUT"),
        "run_serial": test.get("RUN_SERIAL", False),
    }


@pytest.mark.parametrize("name", ["collective", "fleet", "fleet-2025", "multinode", "auto-parallel"])
def test_registers_what_is_expected(project, name):
    original = shared(f"lists/{name}/testslist.csv")
    folder = project.source / "test/collective/suite"
    rows = read_list(original, require_files=False).rows
    write(folder, {file: "" for row in rows for file in (f"{row.name}.py", row.launcher) if file})
    (folder / "testslist.csv").symlink_to(original)
    project.write(
        top=WITH_HOST_MACROS.replace(
            "add_subdirectory(suite)", "include(on.cmake)\nadd_subdirectory(test/collective/suite)"
        )
    )
    project.gen_tests()
    expected = [json.loads(line) for line in original.with_name("expected.jsonl").read_text().splitlines()]

    for configuration, variables in CONFIGURATIONS.items():
        settings = [f"set({each.replace('=', ' ') if '=' in each else each + ' ON'})" for each in variables.split(";")]
        write(project.source, {"on.cmake": "\n".join(["set(PADDLE_BINARY_DIR /paddle/build)", *settings])})
        assert "Warning" not in project.configure()
        wanted = [
            {k: v for k, v in test.items() if k != "configs"} for test in expected if configuration in test["configs"]
        ]
        assert [in_expected_form(*test) for test in sorted(project.registered().items())] == wanted, configuration
