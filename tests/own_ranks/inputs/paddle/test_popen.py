import os
import signal
import subprocess
import sys


def statuses(*words):
    port = int(os.environ["PADDLE_DIST_UT_PORT"])
    ends = [f"127.0.0.1:{port + rank}" for rank in (0, 1)]
    env = os.environ | {"PADDLE_TRAINERS_NUM": "2", "PADDLE_TRAINER_ENDPOINTS": ",".join(ends)}
    owns = [{"PADDLE_TRAINER_ID": rank, "FLAGS_selected_gpus": rank} for rank in "01"]
    ranks = [
        subprocess.Popen([sys.executable, *words], env=env | own | {"PADDLE_CURRENT_ENDPOINT": end})
        for own, end in zip(owns, ends, strict=True)
    ]
    return [rank.wait() for rank in ranks]


def test_lack_beside_a_fault():
    assert statuses("by_rank.py", "lack", "fault") == [0, 0]


def test_lack_that_a_peer_waits_for():
    assert statuses("by_rank.py", "wait", "lack") == [0, 0]


def test_lack_that_puts_ranks_out_of_step():
    assert statuses("test_lack_on_one_rank.py") == [0, 0]


def test_kill_on_purpose():
    assert statuses("by_rank.py", "linger", "die") == [0, -signal.SIGKILL]
