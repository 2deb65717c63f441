"""Which target builds which program, from CMake's file API. A target's name need not be its file's."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.schedule.listing import find_tool

_CLIENT = "client-gen_tests"


def executables(build: Path, cache: dict[str, str]) -> dict[str, str]:
    """Their names, by the real path of their files. CMake answers only when it configures."""
    api = build / ".cmake/api/v1"
    query = api / "query" / _CLIENT
    cmake = cache["CMAKE_COMMAND"] if Path(cache.get("CMAKE_COMMAND", "")).is_file() else find_tool("cmake")
    # As they were spelt, or CMake would write other paths into the tree.
    folders = ["-S", cache["CMAKE_HOME_DIRECTORY"], "-B", cache["CMAKE_CACHEFILE_DIR"]]
    query.mkdir(parents=True, exist_ok=True)
    try:
        (query / "codemodel-v2").touch()
        done = subprocess.run(
            [cmake, *folders], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    finally:
        shutil.rmtree(query)
    if done.returncode:
        raise InputError(Diagnostic(build, None, f"CMake cannot configure it again; mend that first:\n{done.stderr}"))

    def read(name: str) -> Any:
        return json.loads((api / "reply" / name).read_text(encoding="utf-8", errors="surrogateescape"))

    index = read(max(path.name for path in (api / "reply").glob("index-*.json")))
    model = read(index["reply"][_CLIENT]["codemodel-v2"]["jsonFile"])
    targets = [read(each["jsonFile"]) for part in model["configurations"] for each in part["targets"]]
    return {
        os.path.realpath(build / target["artifacts"][0]["path"]): target["name"]
        for target in targets
        if target["type"] == "EXECUTABLE" and target.get("artifacts")
    }
