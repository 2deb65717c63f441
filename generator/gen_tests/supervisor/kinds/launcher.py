"""A row's .sh launcher, which starts Python as it likes."""

from __future__ import annotations

import os

from gen_tests.base.installation import python_command
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import variables
from gen_tests.supervisor.kinds.command import CommandKind


class LauncherKind(CommandKind):
    who = "the launcher"
    why_cold = "the launcher starts its own Python"
    is_noisy = True

    def own_limit(self) -> float:
        margin, timeout = adapter_for(self.job.framework).launcher_margin, self.job.env.get("TEST_TIMEOUT", "")
        return max(int(timeout) - margin, 0) if margin and timeout.isdecimal() else 0

    def probe_for_cases(self) -> list[str]:
        """It may be a plain script, or may have failed to run its module's."""
        module = os.path.join(self.job.source, f"{self.job.env[variables.OBSERVED]}.py")
        if not os.path.isfile(module) and not self.job.env.keys() & {variables.SELECT, variables.SELECT_IDS}:
            return []
        return [*python_command("gen_tests.rank.cases.no_cases", "probe(sys.argv[1])"), module]

    def other_logs(self) -> list[str]:
        """A launcher may send all that its test prints to a file, and show it on some failures only."""
        job = self.job
        if not job.env.get(variables.MIRROR) or not os.path.isdir(job.cwd):
            return []
        new = [name for name in sorted(os.listdir(job.cwd)) if not os.path.exists(os.path.join(job.source, name))]
        return list(filter(os.path.isfile, (os.path.join(job.cwd, name) for name in new if name.endswith(".log"))))
