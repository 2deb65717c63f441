"""`python -m gen_tests.run BUILD TEST`: the command of every test under our macros."""

import gc
import os
import sys
import time

started = time.monotonic()
# `-m` puts the working directory first, where a user's file could stand in for one of our imports.
if sys.path[0] == os.getcwd():
    del sys.path[0]

gc.disable()  # nothing that these imports allocate is garbage
from gen_tests.supervisor.entry import ctest  # noqa: E402

gc.freeze()  # or a collection in a fork would touch, and so copy, all of it
gc.enable()
os._exit(ctest.main(sys.argv[1:], started))
