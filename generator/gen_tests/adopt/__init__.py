"""Lists for the tests that a project has: from the macros in its CMake, from its test files, or from a build tree."""

from gen_tests.adopt.tree import Adoption, adopt

__all__ = ["Adoption", "adopt"]
