"""`python -m gen_tests.schedule BUILD spec=FILE tests=COUNT`: prints the CMake code that start.cmake evaluates."""

import sys

from gen_tests.base.errors import exit_on_bad_input
from gen_tests.schedule.plan import plan_run

with exit_on_bad_input():
    options = dict(word.split("=", 1) for word in sys.argv[2:])
    # A tree that the first release configured gives no count.
    script = plan_run(sys.argv[1], options["spec"], int(options["tests"]) if "tests" in options else None)
    sys.stdout.buffer.write(script.text(for_release_1="tests" not in options).encode(errors="surrogateescape"))
