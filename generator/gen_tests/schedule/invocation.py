"""The command line of the ctest that started us. CTest tells the files it reads nothing about it."""

from __future__ import annotations

from dataclasses import dataclass, field

import psutil

_SELECTING = (
    *("-L", "--label-regex", "-LE", "--label-exclude", "-R", "--tests-regex", "-E", "--exclude-regex"),
    *("-C", "--build-config"),
)
# With these, which tests will run cannot be worked out from the command line.
_OPAQUE = (
    *("--preset", "--rerun-failed", "-S", "--script", "-SP", "-I", "--tests-information", "-U", "--union"),
    *("--tests-from-file", "--exclude-from-file"),
)


@dataclass
class Invocation:
    program: str = "ctest"
    words: list[str] = field(default_factory=list)

    @classmethod
    def of_parent(cls) -> Invocation:
        try:
            # On Windows, a virtual environment's python.exe is a parent of its own.
            for process in psutil.Process().parents()[:2]:
                if "ctest" in process.name().lower():
                    return cls(process.exe(), process.cmdline()[1:])
        except psutil.Error:
            pass
        return cls(words=["--preset"])

    def has(self, *flags: str) -> bool:
        return any(word.partition("=")[0] in flags for word in self.words)

    def values(self, flag: str) -> list[str]:
        found = []
        for word, following in zip(self.words, [*self.words[1:], ""], strict=False):
            if word == flag:
                found.append(following)
            elif word.startswith(flag) and (word[len(flag)] == "=" or (len(flag) == 2 and not word.startswith("-LE"))):
                found.append(word[len(flag) :].removeprefix("="))
        return found

    @property
    def only_lists(self) -> bool:
        return self.has("-N", "--show-only", "--print-labels")

    @property
    def is_verbose(self) -> bool:
        return self.has("-V", "-VV", "--verbose", "--extra-verbose")

    @property
    def selection(self) -> list[str] | None:
        """The flags that choose tests, or None if they do not tell."""
        if self.has(*_OPAQUE):
            return None
        return [word for flag in _SELECTING for value in self.values(flag) for word in (flag, value)]
