"""The system's functions, out of reach of a test's mocks."""

import fcntl
import json
import mmap
import os
import time


class System:
    """Bound now, since a test may mock them, and in a class, since pyfakefs and freezegun search every module."""

    open, write, close, rename, getpid = os.open, os.write, os.close, os.rename, os.getpid
    flock, map, pread = fcntl.flock, mmap.mmap, os.pread
    sleep, time = time.sleep, time.time
    json = json.JSONEncoder().encode
    environ = os.environ
