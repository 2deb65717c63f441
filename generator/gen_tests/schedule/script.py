"""A plan in the words of start.cmake, which evaluates it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from gen_tests.schedule.listing import bracket


@dataclass
class PlanScript:
    variables: dict[str, str] = field(default_factory=dict)
    properties: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # by test

    def set_environment(self, name: str, value: str) -> None:
        self.variables[f"ENV{{{name}}}"] = value

    def leave_out(self, tests: Iterable[str]) -> None:
        self.variables["_gen_tests_has_other_shards"] = "1"
        self.variables |= {f"_gen_tests_other_shard_{name}": "1" for name in tests}

    def drop_resource_groups(self, tests: Iterable[str]) -> None:
        self.variables["_gen_tests_drops_groups"] = "1"
        self.variables |= {f"_gen_tests_without_groups_{name}": "1" for name in tests}

    def text(self, for_release_1: bool) -> str:
        """A tree that the first release configured sets a test's properties from a variable, as it is added."""
        variables = dict(self.variables)
        words = {test: [word for pair in pairs.items() for word in pair] for test, pairs in self.properties.items()}
        if for_release_1:
            variables |= {f"_gen_tests_properties_{test}": ";".join(each) for test, each in words.items()}
        else:
            calls = (
                f"set_tests_properties({bracket(test)} PROPERTIES {' '.join(each)})" for test, each in words.items()
            )
            variables["_gen_tests_at_end"] = "\n".join(calls)
        return "".join(f"set({bracket(name)} {bracket(value)})\n" for name, value in variables.items())
