"""From a registered test to a supervised job, and its result into the build tree."""

from __future__ import annotations

import json
import os
import re
import signal
import time

from gen_tests import history
from gen_tests.errors import EXIT_BAD_INPUT, EXIT_INTERRUPTED, InputError
from gen_tests.run import attempts, devices, environment, guard, manifest, processes, source, supervisor
from gen_tests.run.hook import sitecustomize
from gen_tests.run.job import COMMAND, FAILED, MODULES, Job, Result
from gen_tests.run.manifest import RUN_VARIABLE, Run, Spec
from gen_tests.run.relay import say
from gen_tests.run.workdir import Mirror

# CTest holds a test's output in memory. The rest of a longer log is in the build tree.
_MOST_OUTPUT = 8 * 2**20


def main(arguments: list[str], started: float) -> int:
    try:
        if len(arguments) != 2:
            raise InputError("usage: python -m gen_tests.run BUILD TEST")
        build = os.path.abspath(arguments[0])
        run = Run(**json.loads(os.environ.get(RUN_VARIABLE, "{}")))
        if run.id:
            processes.signal_when_parent_dies(signal.SIGTERM)
        return _run_test(build, manifest.read_one(build, arguments[1]), run, started).exit_code
    except (InputError, OSError) as error:
        say(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _run_test(build: str, spec: Spec, run: Run, started: float) -> Result:
    job = Job(name=spec.name, ranks=spec.ranks, nodes=spec.nodes, num_port=spec.num_port, timeout=spec.timeout)
    job.live, job.most_output = spec.ranks < 2 or run.verbose or not run.id, _MOST_OUTPUT
    run_id = run.id or f"{attempts.BY_HAND}{os.getpid()}"
    job.folder = attempts.begin(build, spec.id, run_id)
    facts = {"id": spec.id, "run": run_id, "started": time.time() - (time.monotonic() - started)}
    killed = Result(name=spec.name, cause="the test was killed before it could report", ranks=job.processes)
    attempts.write(job.folder, facts | vars(killed) | {"status": FAILED, "pid": os.getpid()})
    mirror = None

    def finish(result: Result) -> None:
        if mirror:
            mirror.remove()
        seconds = round(time.monotonic() - started, 3)
        measured = {"seconds": seconds, "devices": job.devices, "timeout": spec.timeout}
        attempts.write(job.folder, facts | vars(result) | measured | {"status": result.status})
        if run.id:
            entry = history.Entry(spec.id, run.id, round(time.time(), 3), result.status, seconds)
            history.append(history.path_in(manifest.state_folder(build)), entry)

    try:
        job.env = _environment(spec)
        placement = _placement(spec, run, job)
    except InputError as error:
        placement = devices.Placement(status=FAILED, refusal=error.diagnostics[0].text)
    if placement.refusal:
        finish(result := supervisor.refuse(job, placement.status, placement.refusal))
        return result
    environment.place(job, placement)
    job.cwd = spec.working_directory or spec.source
    # Windows lets only some users make links, so tests run in the list's folder there.
    if not spec.working_directory and os.name == "posix":
        mirror = Mirror(spec.source, _mirror_root(spec), os.path.join(job.folder, "work"))
        job.cwd, job.source = mirror.path, spec.source
    _set_command(job, spec, started)
    return guard.run(job, then=finish)


def _environment(spec: Spec) -> dict[str, str]:
    own = {"PYTHONDONTWRITEBYTECODE": "1"}  # or __pycache__ would appear among the sources
    if spec.launcher:
        own |= {"TEST_TARGET_NAME": spec.name, "TEST_TIMEOUT": f"{spec.launcher_timeout or spec.timeout:.0f}"}
    own |= spec.variables()
    if (
        any(name.removesuffix(".py").endswith("_deprecated") for name in (spec.name, spec.modules))
        and not spec.launcher
    ):
        own["FLAGS_enable_pir_api"] = "0"
    if spec.coverage_file:
        own |= {"WITH_COVERAGE": "ON", "COVERAGE_FILE": spec.coverage_file}
    # Lists separate entries with a colon on every system, though not the one after a drive's letter.
    entries = re.split(r";|:(?!\\)" if os.name == "nt" else ":", own.get("PYTHONPATH", ""))
    paths = [os.path.normpath(os.path.join(spec.source, entry)) for entry in entries if entry]
    paths += [spec.source] * bool(spec.working_directory) + [spec.paddle_python]
    return environment.for_job(own, spec.ranks, paths)


def _placement(spec: Spec, run: Run, job: Job) -> devices.Placement:
    if spec.nodes > 1:
        from gen_tests.run.hosts.starter import shortage

        job.need = vars(spec.need)
        return shortage(job) or devices.Placement(selector="each host's own")
    machine = devices.Machine(**run.machine) if run.id else devices.discover(os.environ)
    given = devices.given_by_ctest(os.environ) if run.id else None
    placement = devices.place(spec.need, machine, given, job.env)
    if (own := spec.variables().get(machine.variable)) is not None and not placement.refusal:
        if not machine.devices and not given:
            del placement.env[machine.variable]
        elif own != placement.env[machine.variable]:
            say(f'gen_tests: {machine.variable} is "{placement.env[machine.variable]}" as CTest assigned, not "{own}"')
    return placement


def _mirror_root(spec: Spec) -> str:
    """The project's top, or higher if a path in the row climbs past it."""
    climbs = re.findall(r"(?:\.\./?)+", " ".join([spec.launcher, *spec.envs]))
    highest = os.path.normpath(os.path.join(spec.source, *[".."] * max((c.count("..") for c in climbs), default=0)))
    in_project = os.path.join(spec.source, "").startswith(os.path.join(spec.source_root, ""))
    return min(highest, spec.source_root if in_project else os.path.dirname(spec.source), key=len)


def _set_command(job: Job, spec: Spec, started: float) -> None:
    limits = [spec.timeout]
    if spec.launcher:
        candidates = [os.path.join(folder, spec.launcher) for folder in (job.cwd, spec.source, spec.binary)]
        launcher = next(filter(os.path.isfile, candidates), candidates[1])
        job.kind, job.words = COMMAND, ["bash", launcher]
        target = job.env["TEST_TARGET_NAME"]
        job.env[sitecustomize.OBSERVED_VARIABLE] = target
        job.test_file = os.path.join(spec.source, f"{target}.py")
        # Paddle's dist_test.sh kills the test 10 s early, which would leave no stack to show.
        early = re.search(r"TEST_TIMEOUT\W{0,3}-\s*([0-9]+)|dist_test\.sh", source.read(launcher))
        if early and job.env["TEST_TIMEOUT"].isdigit():
            limits.append(int(job.env["TEST_TIMEOUT"]) - int(early[1] or 10))
    else:
        job.kind, job.words = MODULES, spec.modules.split(";")
    if limit := min((each for each in limits if each > 0), default=0):
        job.timeout = limit
        job.deadline = started + limit - min(max(limit / 20, 2.5), 5, limit / 3)
