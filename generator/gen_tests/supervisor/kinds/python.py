"""The kinds whose processes are ranks of ours, and may start warm."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn

from gen_tests.forkserver import start as forkserver
from gen_tests.outcome import Outcome
from gen_tests.supervisor.kinds.command import CommandKind


class _PythonKind(CommandKind):
    def command_line(self) -> list[str]:
        return forkserver.cold_command(self.job)

    def start(self, env: dict[str, str], own_names: Iterable[str], lifeline: int) -> NoReturn:
        forkserver.start(self.job, env, own_names, lifeline)


class ModulesKind(_PythonKind):
    says_when_finished = True

    def without_cases(self, complaint: str) -> tuple[Outcome, str]:
        return Outcome.FAILED, complaint or f"no tests were found in {self.job.words[0]}"

    def case_argument(self, case: str) -> str:
        module, *others = self.job.words
        return case if others else case.removeprefix(f"{module.removesuffix('.py')}.")


class ScriptKind(_PythonKind):
    def without_cases(self, complaint: str) -> tuple[Outcome, str]:
        # Launched scripts are often shared between suites, and leave out tests that the hardware cannot run.
        return Outcome.SKIPPED if complaint else Outcome.PASSED, complaint

    def how_to_choose(self, framework: str) -> str:
        return f'launch them with framework="{framework}", or --framework {framework}'
