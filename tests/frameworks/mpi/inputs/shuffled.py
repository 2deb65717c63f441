"""Seeded bursts of messages, taken with random wildcards and completed in random ways. Each has a type of its own."""

import os
import random

import numpy as np
from mpi4py import MPI

ROUNDS, MESSAGES = 60, 10
world = MPI.COMM_WORLD


def receive(messages, choices, wrong_one):
    waiting, requests = list(messages), []
    while waiting:
        tag = choices.choice([MPI.ANY_TAG, choices.choice(waiting)[0]])
        message = next(each for each in waiting if tag in (MPI.ANY_TAG, each[0]))
        waiting.remove(message)
        buffer = np.zeros(3, "f8" if message is wrong_one else message[1])
        source = choices.choice([0, 0, MPI.ANY_SOURCE])
        if choices.random() < 0.3:
            world.Recv(buffer, source, tag)
        else:
            requests.append(world.Irecv(buffer, source, tag))
    choices.shuffle(requests)
    complete = choices.choice(["Waitall", "Waitany", "Waitsome", "Testall", "Testany", "Testsome"])
    while any(requests):
        getattr(MPI.Request, complete)(requests)


def test_bursts():
    for seed in range(ROUNDS):
        choices = random.Random(seed)
        messages = [(choices.randrange(3), choices.choice(["i2", "i4", "u4", "f4", "i8"])) for _ in range(MESSAGES)]
        if world.rank == 0:
            MPI.Request.Waitall([world.Isend(np.ones(2, dtype), 1, tag) for tag, dtype in messages])
        else:
            receive(messages, choices, messages[5] if os.environ.get("WRONG_ROUND") == str(seed) else None)
