"""PyTorch's tests under torchrun."""

from __future__ import annotations

from gen_tests.frameworks.habits import Habits, Launch, count_of_ranks, refuse_unusual, split_options

# The supervisor chooses the address, and keeps the logs.
_REPLACED = (
    *("master-addr", "master-port", "local-addr", "rdzv-backend", "rdzv-endpoint", "rdzv-id", "monitor-interval"),
    *("log-dir", "tee", "t", "redirects", "r", "local-ranks-filter", "role"),
)
_USUAL_VALUES = {"nnodes": ("1", "1:1"), "node-rank": ("0",), "max-restarts": ("0",)}
_ARITIES = dict.fromkeys(("nproc-per-node", *_REPLACED, *_USUAL_VALUES), 1)
_ARITIES |= dict.fromkeys(("standalone", "m", "module", "no-python", "use-env"), 0)


def _read_launch(launcher: str, arguments: list[str]) -> Launch:
    options, words = split_options(launcher, arguments, _ARITIES)
    given = {name: "".join(values) for name, values in options}
    refuse_unusual(launcher, given, _USUAL_VALUES)
    if launcher == "torch.distributed.launch" and "use-env" not in given:
        raise ValueError(f"{launcher} gives each rank a --local-rank of its own, which no cell can")
    python = [] if "no-python" in given else ["python", "-m"] if given.keys() & {"m", "module"} else ["python"]
    return Launch(count_of_ranks(launcher, given.get("nproc-per-node", "1")), [*python, *words], {})


HABITS = Habits(
    launchers=r"torchrun|torch\.distributed\.(run|launch)",
    read_launch=_read_launch,
    joins=r"init_process_group|init_device_mesh",
    rank_variables=("RANK", "LOCAL_RANK", "WORLD_SIZE"),
    size_in_text=r"--nproc[-_]per[-_]node[= ](\d+)",
)
