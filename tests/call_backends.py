"""The backends that the suites in calls/inputs/ run on: gloo, gloo made to return as NCCL does, and NCCL itself."""

import functools
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

from support import Project, run

INPUTS = Path(__file__).parent / "calls" / "inputs"


class Backend(NamedTuple):
    framework: str
    name: str = "gloo"

    def __str__(self):
        return f"{self.framework}-{self.name}"

    def project(self, tmp_path_factory, suite, ranks, envs=None, **modules):
        """`ranks` and `envs` have each row's cell. The suite's own code asks for gloo."""
        if not find_spec(self.framework):
            pytest.skip(f"{self.framework} is not installed")
        if self.name == "nccl" and not _has_a_gpu():
            pytest.skip("needs a GPU, and a PyTorch with NCCL")
        project = Project(tmp_path_factory.mktemp(str(self)))
        # Left where they are, they would have this folder's pytest set-up.
        shutil.copytree(INPUTS / suite, project.suite, dirs_exist_ok=True)
        gpus = "1/4" if self.name == "nccl" else 0
        rows = [
            f"{name},120,{count or ''},{self.framework},{gpus},{0 if count else 4},{(envs or {}).get(name, '')}"
            for name, count in ranks.items()
        ]
        project.write("\n".join(["name,timeout,ranks,framework,gpus,num_port,envs", *rows, ""]), **modules)
        project.mark["BACKEND"] = self.name
        if gpus:
            project.mark["GEN_TESTS_GPUS"] = "0"
        if self.name != "gloo":
            module = f"{self.framework}_{self.name}"
            shutil.copy(INPUTS / "backends" / f"{module}.py", project.suite)
            for name in ranks:
                with (project.suite / f"{name}.py").open("a") as file:  # at the end, so that no line moves
                    file.write(f"\nimport {module}\n")
        return project


@functools.cache
def _has_a_gpu():
    ask = "import torch; print(torch.cuda.is_available() and torch.distributed.is_nccl_available())"
    return bool(shutil.which("nvidia-smi")) and "True" in run(sys.executable, "-c", ask)


def _thorough(backend):
    return pytest.param(backend, marks=pytest.mark.thorough)


PADDLE = [Backend("paddle"), _thorough(Backend("paddle", "like_nccl"))]
TORCH = [Backend("torch"), _thorough(Backend("torch", "like_nccl")), _thorough(Backend("torch", "nccl"))]
