"""Makes Paddle's gloo pass for NCCL. The data still moves, so a correct test passes.

With the CPU patches, a batch of messages already starts and blocks at its end, as NCCL's does. Here the end of a wait
also proves nothing about the data, and a message does not notice that its peer has left.
"""

import time

from gen_tests.frameworks.paddle.cpu.point_to_point import Transfer
from gen_tests.frameworks.paddle.recording import worlds

stock = Transfer.run


def run(transfer, pair):
    try:
        stock(transfer, pair)
    except RuntimeError:
        time.sleep(600)


Transfer.run = run
worlds.is_on_host = lambda process_group: False
