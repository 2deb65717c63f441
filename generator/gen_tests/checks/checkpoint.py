"""The check that training goes on from a checkpoint as if it had never stopped."""

import contextlib
import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gen_tests.checks.comparison import Comparison
from gen_tests.checks.frameworks.interface import Framework
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.models.batches import SEED
from gen_tests.checks.models.trained import Snapshot

SaveOrLoad = Callable[[Any, Any, Path], object]


def check_checkpoint(
    pair: ModelPair, *, save: SaveOrLoad | None = None, load: SaveOrLoad | None = None, **degrees: int
) -> None:
    """Train, save, load into a new model and optimizer, and train on beside a twin that has never stopped.

    Every rank calls `save(model, optimizer, folder)` and later `load` with the same folder.
    """
    if (save is None) != (load is None):
        raise TypeError("pass both save and load, or neither")
    comparison = Comparison(pair, degrees)
    framework = comparison.framework
    comparison.build_twin()
    with _shared_folder(framework) as folder:
        with framework.as_in_a_new_process():
            comparison.start_parallel()
            comparison.judge.compares_updates = True  # Beside the weights, a lost momentum is too small to see.
            for _ in range(pair.steps):
                comparison.train_and_compare()
            if not any(framework.gather(comparison.judge.sees_updates())):
                raise AssertionError(
                    f"step {comparison.step} moved no weight by more than its rounding, so a checkpoint would have "
                    "nothing to lose; raise the learning rate, and note that no scheduler is stepped"
                )
            saved = comparison.model.snapshot
            (save or framework.save)(comparison.model.trainer.model, comparison.model.trainer.optimizer, folder)
        with framework.as_in_a_new_process():
            comparison.build_parallel(SEED + 1, from_twin=False)  # It waits for every rank, and so for their files.
            resumed = comparison.model
            (load or framework.load)(resumed.trainer.model, resumed.trainer.optimizer, folder)
            resumed.snapshot = resumed.now()
            framework.require_none(_not_restored(saved, resumed.snapshot), comparison.step)
            comparison.remark = "this is the first step after the checkpoint was loaded"
            for _ in range(pair.steps):
                comparison.train_and_compare()


def _not_restored(saved: Snapshot, loaded: Snapshot) -> Iterator[str]:
    tensors = loaded.weights | loaded.buffers
    for name, array in (saved.weights | saved.buffers).items():
        if name not in tensors or not np.array_equal(tensors[name], array):
            yield f"after the checkpoint is loaded, {name} is not what it was when that was saved"


@contextlib.contextmanager
def _shared_folder(framework: Framework) -> Iterator[Path]:
    """A temporary one, which the runner removes even after a kill. Several hosts share only the working directory."""
    is_first = framework.rank() == 0
    parent = tempfile.gettempdir() if len(set(framework.gather(socket.gethostname()))) == 1 else os.getcwd()
    folder = Path(framework.gather(tempfile.mkdtemp(prefix="checkpoint-", dir=parent) if is_first else None)[0])
    try:
        yield folder
    finally:
        if is_first:
            shutil.rmtree(folder, ignore_errors=True)
