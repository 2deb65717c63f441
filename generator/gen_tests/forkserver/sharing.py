"""What has to be equal for ranks to share a parent."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from gen_tests.base import temporary
from gen_tests.base.files import is_within
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job

# These differ from test to test, and mean nothing to a framework's import.
_UNREAD = {variables.PORT, *temporary.VARIABLES, "TEST_TARGET_NAME", "TEST_TIMEOUT", "PWD", "OLDPWD", "SHLVL", "_"}
_UNREAD |= {"PYTEST_CURRENT_TEST", "PYTEST_VERSION", "GEN_TESTS_DEVICE"}  # what follows from the last is in others
_UNREAD |= {variables.SEED}
_UNREAD_PREFIXES = ("CTEST_RESOURCE_GROUP_", "GEN_TESTS_MATRIX_")
# By the loader, libc, the interpreter or a numerical library, where nobody can watch.
_READ_NATIVELY = (
    *("LD_", "GLIBC_", "MALLOC_", "LC_", "LANG", "TZ", "PYTHON", "HOME"),
    *("OMP_", "KMP_", "MKL_", "OPENBLAS_", "DNNL_", "ONEDNN_"),
)


def parents_env(job: Job, env: Mapping[str, str], own_names: Iterable[str]) -> dict[str, str]:
    """A rank's environment without what is its own."""
    unread = _UNREAD | set(own_names) | added_by_a_simulated_test(job, env)
    if job.placement.devices:
        unread |= job.placement.env.keys()  # a parent that had asked the driver about them would not be used
    inherited = variables.inherited(env, variables.FOR_A_PARENT)
    shared = {name: env[name] for name in sorted(inherited.keys() - unread) if not name.startswith(_UNREAD_PREFIXES)}
    return shared | {
        "PYTHONPATH": os.pathsep.join(each for each in python_path(env) if not is_in_the_mirror(each, env))
    }


def python_path(env: Mapping[str, str]) -> list[str]:
    return [os.path.normpath(entry) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]


def is_in_the_mirror(folder: str, env: Mapping[str, str]) -> bool:
    """Each running test has its own, so a parent goes without such entries of PYTHONPATH, and a fork adds them."""
    return variables.MIRROR in env and is_within(folder, env[variables.MIRROR])


def added_by_a_simulated_test(job: Job, env: Mapping[str, str]) -> set[str]:
    """Such a test gives each launch its parameters in variables. With a parent for each, no launch would be warm.

    So the parent goes without them, and refuses a rank that sets one which the import was seen to read.
    """
    if variables.ROW_NAMES not in env:
        return set()
    unseen = (*_READ_NATIVELY, *adapter_for(job.framework).read_natively, variables.PRIVATE_PREFIX)
    return {name for name in env.keys() - env[variables.ROW_NAMES].split() if not name.startswith(unseen)}
