"""A case named `left` has checked nothing, and one named `worked` has."""

import concurrent.futures
import os
import sys

import torch
import worlds
from torch.testing._internal.common_distributed import MultiProcessTestCase


def on_a_card(rank):
    if not torch.cuda.is_available():
        return
    assert torch.ones(1, device=rank).item() == 1


def exit_without_a_card(rank):
    if not torch.cuda.is_available():
        sys.exit(0)
    assert torch.ones(1, device=rank).item() == 1


def exit_by_the_result(rank):
    if torch.ones(2).sum() == 2:
        sys.exit(0)
    sys.exit(1)


def all_but_rank_one(rank):
    if rank == 1:
        return
    assert torch.ones(1).item() == 1


def count_cards():
    if not torch.cuda.is_available():
        return 0
    return torch.cuda.device_count()


def test_left_in_a_process():
    worker = worlds.FORK.Process(target=on_a_card, args=(0,))
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def test_left_in_a_pool():
    with worlds.FORK.Pool(2) as pool:
        pool.map(on_a_card, range(2), chunksize=1)


def test_left_in_an_executor():
    with concurrent.futures.ProcessPoolExecutor(1, worlds.FORK) as executor:
        executor.submit(on_a_card, 0).result()


def test_left_below_a_starter():
    torch.multiprocessing.start_processes(on_a_card, nprocs=2, start_method="fork")


def test_left_by_an_exit():
    torch.multiprocessing.start_processes(exit_without_a_card, nprocs=2, start_method="fork")


def test_worked_before_an_exit():
    torch.multiprocessing.start_processes(exit_by_the_result, nprocs=2, start_method="fork")


def test_worked_on_one_rank():
    torch.multiprocessing.start_processes(all_but_rank_one, nprocs=2, start_method="fork")


def test_worked_with_a_workers_answer():
    with worlds.FORK.Pool(1) as pool:
        assert pool.apply(count_cards) == torch.cuda.device_count()


def test_worked_beside_its_workers():
    torch.multiprocessing.start_processes(on_a_card, nprocs=2, start_method="fork")
    assert os.path.exists(__file__)


class TestInProcesses(MultiProcessTestCase):
    world_size = 2

    def setUp(self):
        super().setUp()
        self._spawn_processes()

    def test_left_in_the_case(self):
        if not torch.cuda.is_available():
            return
        self.assertEqual(torch.ones(1, device=self.rank).item(), 1)
