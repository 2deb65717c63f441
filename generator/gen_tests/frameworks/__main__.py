"""`python -m gen_tests.frameworks NAME`: how CMake asks whether a framework is known."""

import sys

from gen_tests.base.errors import exit_on_bad_input
from gen_tests.frameworks.registry import adapter_for

with exit_on_bad_input():
    adapter_for(sys.argv[1])
