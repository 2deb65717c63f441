"""`python -m gen_tests.schedule.vendor`: tells CMake whose devices this machine has, for the arch column."""

import os

from gen_tests.frameworks.registry import BUILT_IN
from gen_tests.resources.machine import vendor_of

if __name__ == "__main__":
    built_for = [vendor for adapter in BUILT_IN for vendor in adapter.vendors(os.environ) or []]
    print(vendor_of(os.environ, built_for))
