"""Making lists say what hand-edited CMake really does, and proving that they do."""

from gen_tests.adopt.tree import Adoption, adopt

__all__ = ["Adoption", "adopt"]
