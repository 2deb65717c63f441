"""A case whose body is empty shows nothing of what GPUs would do, so a simulated run does not count it as a pass."""

from __future__ import annotations

import dis
import os
import unittest
from collections.abc import Callable
from typing import Any

# unittest leaves this module's frames out of a failure's traceback.
__unittest = True

_DOING_NOTHING = {"RESUME", "NOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST"}


def skip_them() -> None:
    case_class: Any = unittest.TestCase
    call = case_class._callTestMethod

    def call_unless_empty(case: unittest.TestCase, method: Callable[[], object]) -> Any:
        code = getattr(getattr(case, case._testMethodName), "__code__", None)
        if code and all(each.opname in _DOING_NOTHING for each in dis.get_instructions(code)):
            place = f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
            raise unittest.SkipTest(f"checked nothing: its body is empty ({place})")
        return call(case, method)

    case_class._callTestMethod = call_unless_empty
