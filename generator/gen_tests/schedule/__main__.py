"""`python -m gen_tests.schedule BUILD spec=FILE`: prints the CMake code that start.cmake evaluates."""

import sys

from gen_tests.errors import EXIT_BAD_INPUT, Diagnostic, InputError
from gen_tests.schedule.plan import plan_run

try:
    sys.stdout.buffer.write(plan_run(sys.argv[1], sys.argv[2].removeprefix("spec=")).encode(errors="surrogateescape"))
except InputError as error:
    print(error, file=sys.stderr)
    sys.exit(EXIT_BAD_INPUT)
except OSError as error:
    print(Diagnostic(error.filename, None, error.strerror or str(error)), file=sys.stderr)
    sys.exit(EXIT_BAD_INPUT)
