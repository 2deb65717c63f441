import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def run_inputs(module_project):
    """Runs a folder of inputs/. Each row's stored result comes back by name, with its output added."""

    def run(folder, env=None):
        shutil.copytree(Path(__file__).parent / "inputs" / folder, module_project.write().suite, dirs_exist_ok=True)
        outcomes = module_project.ctest("-j2", env=env)
        assert not module_project.processes()
        results = (json.loads(path.read_text()) for path in module_project.build.glob("GenTests/tests/*/1/result.json"))
        return {
            result["name"]: result
            | {"output": outcomes[result["name"]].output}
            | {"cases": {case["id"].rpartition(".")[2]: case for case in result["cases"]}}
            for result in results
        }

    return run
