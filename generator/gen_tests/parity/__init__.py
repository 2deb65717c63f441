"""Run a candidate and a reference, and compare the numbers that they write. See docs/parity.md."""

from gen_tests.parity.assertion import assert_parity
from gen_tests.parity.sides import Command, Script

__all__ = ["Command", "Script", "assert_parity"]
