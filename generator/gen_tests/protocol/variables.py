"""The environment variables through which a test's processes learn of one another, and who inherits each.

Every Python below a test imports this at its start, also an old one, so it imports nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Public.
RANK = "GEN_TESTS_RANK"
WORLD_SIZE = "GEN_TESTS_WORLD_SIZE"
STRICT = "GEN_TESTS_STRICT"
SEED = "GEN_TESTS_SEED"
PORT = "PADDLE_DIST_UT_PORT"  # the first of a test's ports, whatever its framework

PRIVATE_PREFIX = "_GEN_TESTS_"

# Who may inherit a private variable.
FOR_A_ROW = "a row's job, from ctest"
FOR_A_LAUNCH = "the job of a launch(), from its caller"
FOR_A_CHILD = "a process that a case starts"
FOR_AN_OWN_RANK = "a rank that the test starts itself"
FOR_ANY_PYTHON = "a child, even if the test gives it an environment of its own"
FOR_A_PARENT = "a warm parent"
_BELOW = (FOR_A_CHILD, FOR_AN_OWN_RANK)

_heirs: dict[str, tuple[str, ...]] = {}


def private(name: str, *heirs: str) -> str:
    _heirs[PRIVATE_PREFIX + name] = heirs
    return PRIVATE_PREFIX + name


# Between the parts of ctest's start, and from there to each test's supervisor.
LISTING = private("LISTING")  # ctest is only asked for its tests
RUN = private("RUN")  # the run of ctest, as JSON
TIMEOUTS = private("TIMEOUTS")  # its scale and default, which a test's own environment cannot change
KEY = private("KEY")  # with which the agents on other hosts prove themselves

# From gen-tests-mpiexec to the real one.
HANDED_OVER = private("HANDED_OVER")  # a + for each time, in case that one is a script which calls us

# From `gen-tests run`.
SELECT = private("SELECT", FOR_A_ROW, FOR_A_LAUNCH)  # run only the cases that this selects, as pytest's -k would
SELECT_IDS = private("SELECT_IDS", FOR_A_ROW, FOR_A_LAUNCH)  # run only the cases with these ids, a JSON list
SELECT_AMONG = private("SELECT_AMONG", FOR_A_ROW, FOR_A_LAUNCH, *_BELOW)  # a test without such a case is skipped
DEBUGGER = private("DEBUGGER", FOR_A_ROW, FOR_A_LAUNCH, *_BELOW)  # the folder that leads to the user's terminal
STOP_AT_FAILURE = private("STOP_AT_FAILURE", FOR_A_ROW, FOR_A_LAUNCH, *_BELOW)  # --pdb
BUILD_IS_DEFAULT = private("BUILD_IS_DEFAULT")  # so the command that reruns a test need not name the build tree

# From a supervisor to its job.
FOLDER = private("FOLDER", *_BELOW)  # of the job's logs and events
RANKS_ON_HOST = private("RANKS_ON_HOST", FOR_A_CHILD)  # how many of its ranks are sure to share that folder
CALLS = private("CALLS", *_BELOW)  # the folder of its records of calls; without it, nothing is recorded
LIVE_FOLDER = private("LIVE", FOR_A_LAUNCH, *_BELOW)  # of the outermost job, in which every process offers its stack
SUPERVISOR = private("SUPERVISOR", FOR_A_CHILD)  # the pid to wake on a failure
GATE = private("GATE", FOR_A_CHILD)  # a pipe, to which rank 0 writes once the others can connect
OBSERVED = private("OBSERVED")  # the module that a .sh launcher is there to run
PART = private("PART")  # of the modules' cases that it is to run, as in 1/3
MODULES_FOLDER = private("MODULES_FOLDER")  # where its modules are, if that is not the working directory
PROJECT = private("PROJECT", FOR_A_LAUNCH, *_BELOW)  # the top of the test's sources
MIRROR = private("MIRROR", FOR_A_LAUNCH, *_BELOW)  # the folder that stands for / in its working directory
CACHE = private("CACHE", FOR_A_LAUNCH, *_BELOW)  # its temporary folder and, as in a PATH, one that outlasts it
POOL = private("POOL", FOR_A_LAUNCH, *_BELOW)  # the secret of the pool of warm parents
DEVICES = private("DEVICES", FOR_A_LAUNCH, FOR_ANY_PYTHON, *_BELOW)  # as in nvidia:CUDA_VISIBLE_DEVICES=2,3
SHORTAGE = private("SHORTAGE", FOR_A_LAUNCH, FOR_A_PARENT, *_BELOW)  # the reason to skip, if it asks for a device
SIMULATED_GPUS = private("SIMULATED_GPUS", FOR_A_PARENT, *_BELOW)  # how many the test is told of
ROW_NAMES = private("ROW_NAMES", FOR_A_LAUNCH, *_BELOW)  # of the variables that a simulated test had at its start
FRAMEWORK = private("FRAMEWORK", FOR_A_LAUNCH, *_BELOW)  # the row's, and so that of a launch() which names none
FRAMEWORK_SOURCE = private("FRAMEWORK_SOURCE", *_BELOW)  # the top of its own sources, if the test is among them
# Where every Python takes the framework's Python files from, in its adapter's own form.
CHECKOUT = private("CHECKOUT", FOR_A_LAUNCH, FOR_A_PARENT, FOR_ANY_PYTHON, *_BELOW)
# Words such as mpi4py.MPI=mpi: whose adapter hears of which import. To gen_tests_hook.pth it is only a switch.
PACKAGES = private("PACKAGES", FOR_A_PARENT, FOR_ANY_PYTHON, *_BELOW)
RANK_VARIABLES = private("RANK_VARIABLES", FOR_A_PARENT, *_BELOW)  # in which other launchers give a rank

# From the process that runs the cases.
CASES_PROCESS = private("CASES_PROCESS", FOR_A_CHILD)  # the pids of a multiprocessing child's parent, and its own

# From a test on simulated GPUs, which announces a rank as it starts it.
OWN_RANK = private("OWN_RANK", FOR_A_CHILD)  # its rank and the size of its world


def inherited(env: Mapping[str, str], heir: str) -> dict[str, str]:
    """The environment without the private variables that are not for this heir."""
    return {name: value for name, value in env.items() if not name.startswith(PRIVATE_PREFIX) or is_for(name, heir)}


def is_for(name: str, heir: str) -> bool:
    return heir in _heirs.get(name, ())


def not_for(heir: str) -> list[str]:
    return [name for name in _heirs if not is_for(name, heir)]


def rank_in(env: Mapping[str, str]) -> int | None:
    """The rank of a process with this environment, whether we or another launcher started it."""
    names = [RANK, *env.get(RANK_VARIABLES, "").split()]
    return next((int(env[name]) for name in names if env.get(name, "").isdecimal()), None)
