"""What the runner needs to know of MPI, whose ranks only its own mpiexec can join into a world."""

from __future__ import annotations

import dataclasses
import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gen_tests.frameworks.adapter import Adapter
from gen_tests.frameworks.mpi.variables import MPIEXEC_VARIABLE
from gen_tests.frameworks.starter import Blame, StartCommand, Starter
from gen_tests.outcome import Outcome
from gen_tests.protocol import recorder
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal

if TYPE_CHECKING:
    from gen_tests.frameworks.habits import Habits


class _Mpiexec(Starter):
    def command(self, job: Job, hosts: list[str], passed_on: str) -> StartCommand:
        from gen_tests.frameworks.mpi import mpiexec

        return mpiexec.command(job.env[MPIEXEC_VARIABLE], job, hosts, passed_on)

    def who_ended_the_job(self, logs: list[str], left: list[int]) -> Blame | None:
        from gen_tests.frameworks.mpi import mpiexec

        return mpiexec.blame(logs, left)


class MpiAdapter(Adapter):
    name = "mpi"
    title = "MPI"
    nicknames = ("mpi4py", "openmpi", "mpich")
    package = "mpi4py.MPI"
    rank_variable = "OMPI_COMM_WORLD_RANK PMI_RANK"
    launcher_marks = ("OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE", "PMI_RANK PMI_SIZE")
    # What Open MPI 4 tells its ranks. The other names that begin so are settings of the user's.
    stale_variables = tuple(
        f"OMPI_MCA_{name}"
        for name in (
            *("ess", "ess_base_jobid", "ess_base_vpid", "ess_base_num_procs", "orte_precondition_transports"),
            *("orte_app_num", "orte_bound_at_launch", "orte_launch", "orte_num_nodes", "orte_num_restarts"),
            *("orte_hnp_uri", "orte_local_daemon_uri", "orte_parent_uri", "orte_node_regex"),
            *("orte_top_session_dir", "orte_jobfam_session_dir"),
        )
    )
    stale_prefixes = (
        *("PMI_", "PMIX_RANK", "PMIX_NAMESPACE", "PMIX_SERVER_", "PMIX_DSTORE_", "PRTE_LAUNCHED", "MPI_LOCAL"),
        *("OMPI_COMM_WORLD_", "OMPI_UNIVERSE_SIZE", "OMPI_APP_CTX_", "OMPI_MCA_orte_ess_"),
    )
    why_alone = f"mpiexec is of another MPI than the test's library; set {MPIEXEC_VARIABLE} to that library's own"
    starter = _Mpiexec()

    def habits(self) -> Habits:
        from gen_tests.frameworks.mpi.habits import HABITS

        return HABITS

    def prepare(self, job: Job, program: str) -> Job | Refusal:
        from gen_tests.frameworks.mpi import installation, recording

        library = installation.library_of(program, job.env) if program else ""
        mpiexec = installation.find_mpiexec(job.env, job.env.get(MPIEXEC_VARIABLE, ""), library)
        if not mpiexec:
            reason = f"needs MPI, and mpiexec is not on PATH; install Open MPI or MPICH, or set {MPIEXEC_VARIABLE}"
            return Refusal(Outcome.SKIPPED, reason)
        env = job.env | {MPIEXEC_VARIABLE: mpiexec}
        # mpi4py's wheels work with any MPI, and would take the first that they find.
        if not library and (beside := installation.library_beside(mpiexec)):
            env.setdefault("MPI4PY_LIBMPI", beside)
        return recording.preloaded(dataclasses.replace(job, env=env), mpiexec)

    def is_used_by(self, program: str, job: Job) -> bool:
        from gen_tests.frameworks.mpi import installation

        return bool(installation.library_of(program, job.env))

    def job_variables(self, job: Job) -> dict[str, str]:
        """A rank of Open MPI that waits spins, unless it is told that others need its core."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if job.ranks_per_host <= cores:
            return {}
        return {"OMPI_MCA_mpi_yield_when_idle": job.env.get("OMPI_MCA_mpi_yield_when_idle", "1")}

    def adapt(self, is_rank: bool) -> None:
        from gen_tests.frameworks.mpi import recording

        recording.join_in_python()
        mpi: Any = sys.modules[self.package]
        if mpi.Is_initialized() and not mpi.Is_finalized():
            self._report_the_world(mpi)
            return
        for name in ("Init", "Init_thread"):
            setattr(mpi, name, self._reporting_the_world(getattr(mpi, name), mpi))

    def _reporting_the_world(self, init: Callable[..., Any], mpi: Any) -> Callable[..., Any]:
        @functools.wraps(init)
        def reporting(*args: Any, **kwargs: Any) -> Any:
            answer = init(*args, **kwargs)
            self._report_the_world(mpi)
            return answer

        return reporting

    def _report_the_world(self, mpi: Any) -> None:
        from gen_tests.own_ranks import member

        size, address = mpi.COMM_WORLD.Get_size(), os.environ.get("PMIX_NAMESPACE", "")
        recorder.world(self.name, size)
        member.join(member.World(self.name, address, size, self.is_lost_peer), mpi.COMM_WORLD.Get_rank())
