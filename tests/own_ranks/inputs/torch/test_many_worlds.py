"""Worlds that follow one another, overlap or share their processes. All cases but the last fail."""

import concurrent.futures
import contextlib
import gc
import os
import signal
import threading
import time
import weakref

import pytest
import torch.distributed as dist
import worlds

BYSTANDERS_HAVE_MET = worlds.FORK.Event()


def kill_one_later(rank):
    if rank == 1:
        BYSTANDERS_HAVE_MET.wait()
        os.kill(os.getpid(), signal.SIGKILL)
    dist.barrier()


def wait_for_a_message(rank):
    if rank == 0:
        dist.recv_object_list([None], 1)
    time.sleep(0.5)
    BYSTANDERS_HAVE_MET.set()
    time.sleep(60)


def test_beside_a_newer_world():
    ranks, bystanders = worlds.start(kill_one_later), worlds.start(wait_for_a_message)
    try:
        for rank in ranks:
            rank.join()
        time.sleep(0.5)  # so the runner looks while the bystanders still wait
        assert ranks[1].exitcode == 0
    finally:
        for rank in bystanders:
            rank.terminate()


def refuse(rank):
    if rank == 0:
        raise KeyError("on purpose")


def go_wrong(rank):
    dist.barrier()
    if rank == 1:
        raise ValueError("the real fault")


def test_after_an_expected_failure():
    with pytest.raises(Exception, match="on purpose"):
        worlds.spawn(refuse)
    worlds.spawn(go_wrong)


def test_after_a_recovery():
    with pytest.raises(Exception, match="on purpose"):
        worlds.spawn(refuse)
    worlds.spawn(str)
    assert os.path.exists("checkpoint")


@pytest.fixture
def workers():
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(concurrent.futures.ProcessPoolExecutor(1, worlds.FORK)) for _ in range(3)]


def in_a_world(rank, function, path):
    worlds.join(rank, 2, path)
    try:
        dist.barrier()
        return function(rank)
    finally:
        dist.destroy_process_group()


def run_on(workers, function, path):
    return [task.result() for task in [each.submit(in_a_world, n, function, path) for n, each in enumerate(workers)]]


def go_wrong_beside_a_peer(rank):
    go_wrong(rank)
    dist.barrier()


def test_with_another_peer(workers, tmp_path):
    run_on(workers[:2], str, tmp_path / "first")
    run_on(workers[::2], go_wrong_beside_a_peer, tmp_path / "second")


def test_after_an_expected_failure_in_the_same_workers(workers, tmp_path):
    with pytest.raises(KeyError, match="on purpose"):
        run_on(workers[:2], refuse, tmp_path / "first")
    run_on(workers[:2], go_wrong, tmp_path / "second")


def fail_alone():
    print("between two worlds\n", end="", flush=True)
    raise ValueError("before any world")


def test_in_a_worker_that_was_a_rank(workers, tmp_path):
    run_on(workers[:2], str, tmp_path / "store")
    workers[1].submit(fail_alone).result()


def is_freed_at_once(rank, path):
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    gc.disable()
    return in_a_world(rank, lambda _: weakref.ref(dist.group.WORLD), path)() is None


def test_a_destroyed_world_is_freed(workers, tmp_path):
    tasks = [workers[rank].submit(is_freed_at_once, rank, tmp_path / "store") for rank in range(2)]
    assert [task.result() for task in tasks] == [True, True]
