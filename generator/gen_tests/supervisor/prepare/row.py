"""What a registered test asks for: its variables and its command."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from gen_tests.buildtree import paths
from gen_tests.buildtree.manifest import Spec
from gen_tests.frameworks.registry import adapter_for, adapters_with
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job, JobKind
from gen_tests.supervisor.prepare import environment


def env_of(spec: Spec) -> dict[str, str]:
    own = {"PYTHONDONTWRITEBYTECODE": "1"}  # or __pycache__ would appear among the sources
    if spec.launcher:
        own |= {"TEST_TARGET_NAME": spec.name, "TEST_TIMEOUT": f"{spec.launcher_timeout or spec.timeout:.0f}"}
    own |= spec.variables()
    if spec.launcher:
        own[variables.OBSERVED] = own["TEST_TARGET_NAME"]
    else:
        own |= adapter_for(spec.framework).module_variables([spec.name, spec.modules])
    if spec.part:
        own[variables.PART] = spec.part
    if spec.runs_its_sources:
        own[variables.MODULES_FOLDER] = spec.source
    if spec.framework:
        own[variables.FRAMEWORK] = spec.framework
    if spec.paddle_source:
        own[variables.FRAMEWORK_SOURCE] = spec.paddle_source
    if spec.coverage_file:
        own |= {"WITH_COVERAGE": "ON", "COVERAGE_FILE": spec.coverage_file}
    return environment.for_job(own, spec.ranks, _python_path(spec), variables.FOR_A_ROW)


def with_its_sources(job: Job, spec: Spec, build: str) -> Job:
    """Every adapter is asked, since a row of one framework may import another. Raises InputError."""
    for adapter in adapters_with(spec.framework):
        job = adapter.choose_sources(job, spec.paddle_source, paths.checkout_cache(build))
    return job


def command_of(spec: Spec, cwd: str) -> tuple[JobKind, list[str]]:
    if spec.command:
        return JobKind.PROGRAM, spec.command
    if spec.launcher:
        return JobKind.LAUNCHER, ["bash", _launcher_path(spec, cwd)]
    return JobKind.MODULES, spec.modules.split(";")


def python_path_in(mirrored: Callable[[str], str], spec: Spec, env: dict[str, str]) -> str:
    """With the row's own entries in the mirror, so that nothing is imported from where others could write."""
    own = _python_path(spec)
    return os.pathsep.join(mirrored(each) if each in own else each for each in env["PYTHONPATH"].split(os.pathsep))


def _python_path(spec: Spec) -> list[str]:
    cell = spec.variables().get("PYTHONPATH", "")
    # Lists separate entries with a colon on every system, though not the one after a drive's letter.
    entries = re.split(r";|:(?!\\)" if os.name == "nt" else ":", cell)
    folders = [os.path.normpath(os.path.join(spec.source, entry)) for entry in entries if entry]
    if spec.working_directory:
        folders.append(spec.source)
    return [*folders, spec.paddle_python, *adapter_for(spec.framework).shared_helpers(spec.paddle_source)]


def _launcher_path(spec: Spec, cwd: str) -> str:
    for folder in (spec.source if spec.runs_its_sources else cwd, spec.source, spec.binary):
        path = os.path.join(folder, spec.launcher)
        if os.path.isfile(path):
            return path
    return os.path.join(spec.source, spec.launcher)
