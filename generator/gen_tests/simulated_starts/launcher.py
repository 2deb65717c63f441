"""Standing in for the framework's launcher, which would import it once more and then poll its ranks for seconds."""

from __future__ import annotations

import atexit
import dataclasses
import os
import shutil
import sys
import time
import traceback
from typing import NoReturn

from gen_tests.base.errors import EXIT_FAILED, EXIT_OK
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Result
from gen_tests.frameworks.simulator import LauncherRequest
from gen_tests.outcome import Outcome
from gen_tests.protocol import recorder
from gen_tests.resources import simulated
from gen_tests.supervisor import own_cases
from gen_tests.supervisor.entry import client


def stand_in(launch: LauncherRequest) -> NoReturn:
    """This runs while the interpreter starts, where it cannot be left by an exception."""
    status = EXIT_FAILED
    try:
        status = _run(launch)
    except BaseException:
        traceback.print_exc()
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def _run(launch: LauncherRequest) -> int:
    began, visible = time.time(), simulated.visible_gpus()
    gpus = launch.gpus or visible
    if not gpus or not set(gpus) <= set(visible):
        cause = f"the launch asks for GPUs {','.join(gpus)}, and the test has {','.join(visible) or 'none'}"
        print(f"gen_tests: {cause}; give its row more in the gpus column", file=sys.stderr)
        result = Result(name=launch.script, status=Outcome.FAILED, cause=cause, report=cause)
    else:
        result = client.run_script(launch.script, len(gpus), launch.args)
        _leave_logs(launch, result)
    report = recorder.shortened(result.report)
    recorder.record(own_cases.ending_of(dataclasses.replace(result, report=report), began))
    # What lacked a kernel has not done its work, so the test must not go on as if it had.
    return EXIT_FAILED if result.first_rank is not None or result.exit_code == EXIT_FAILED else EXIT_OK


def _leave_logs(launch: LauncherRequest, result: Result) -> None:
    """Where the framework's launcher leaves them, since tests read them."""
    os.makedirs(os.path.dirname(launch.log_stem), exist_ok=True)
    for rank in range(result.ranks):
        if os.path.isfile(log := paths.log_file(result.folder, rank)):
            shutil.copyfile(log, f"{launch.log_stem}{rank}")
