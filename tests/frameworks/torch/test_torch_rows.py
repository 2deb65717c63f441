"""Rows for PyTorch, on gloo."""

import importlib.util
import json
import re

import pytest

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="./dev --frameworks installs PyTorch")

MODULES = {
    "test_as_under_torchrun": """
        import json, os, time, unittest
        import torch, torch.distributed as dist

        class T(unittest.TestCase):
            def test_a_worlds_follow_one_another(self):
                for _ in range(10):
                    dist.init_process_group("nccl")
                    total = torch.tensor([dist.get_rank() + 1])
                    dist.all_reduce(total, group=dist.new_group(backend="nccl"))
                    self.assertEqual(total.item(), 6)
                    dist.destroy_process_group()

            def test_b_facts(self):
                names = ["RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_RANK", "MASTER_ADDR"]
                facts = {"env": [os.environ[name] for name in names], "random": torch.rand(1).item()}
                facts["is_warm"] = "forkserver.parent" in open("/proc/self/cmdline").read()
                print("\\nfacts", json.dumps(facts))

            def test_c_the_store_outlasts_rank_0(self):
                dist.init_process_group()
                time.sleep(1 if dist.get_rank() else 0)
                pair = dist.new_group([1, 2])
                if dist.get_rank():
                    dist.barrier(pair)
    """,
    "test_one_rank_dies": """
        import os, torch, torch.distributed as dist
        def test_it():
            dist.init_process_group()
            dist.barrier()
            if dist.get_rank() == 1:
                dist.destroy_process_group()
                raise ValueError("wrong shard")
            dist.all_reduce(torch.ones(1))
    """,
    "test_falls_back": """
        import os, torch, torch.distributed as dist
        def test_it():
            if int(os.environ.get("WORLD_SIZE", 1)) > 1:
                dist.init_process_group()
            assert torch.ones(1).item() == 1
    """,
    "test_own_world": """
        import torch.distributed as dist
        def test_it():
            dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    """,
    "test_joins_by_itself": """
        import os, torch.distributed as dist
        def test_it():
            address = "tcp://127.0.0.1:" + os.environ["PADDLE_DIST_UT_PORT"]
            dist.init_process_group("gloo", address, rank=int(os.environ["GEN_TESTS_RANK"]), world_size=2)
            dist.barrier()
    """,
    "test_is_paddles": """
        import paddle
        def test_it():
            paddle.distributed.init_parallel_env()
    """,
    "test_launches": """
        import pytest
        from gen_tests.testing import launch
        def test_takes_the_rows_framework():
            launch("sums.py")
        def test_or_its_own():
            with pytest.raises(AssertionError, match='launch them with framework="torch"'):
                launch("sums.py", framework="paddle")
            with pytest.raises(ValueError, match="did you mean torch"):
                launch("sums.py", framework="pytorch")
    """,
    "falls_back": """
        import torch
        assert not torch.distributed.is_initialized()
    """,
    "sums": """
        import torch, torch.distributed as dist
        dist.init_process_group()
        total = torch.ones(1)
        dist.all_reduce(total)
        assert total.item() == 2
    """,
    "test_has_no_time_for_gloo": """
        import torch.distributed as dist
        from gen_tests.frameworks.torch import ending
        def test_it():
            ending._LONGEST_WAIT = 0
            dist.init_process_group()
            dist.barrier()
    """,
    "ends_at_once": """
        import atexit, os, sys
        # Runs after the handlers of gen_tests, and keeps the GIL for long enough that a late thread asks for it.
        atexit.register(sum, range(20_000_000))
        import torch, torch.distributed as dist
        sys.setswitchinterval(60)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        dist.init_process_group()
        for thread in set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}:
            os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))  # so gloo is late to release the tensor
        total = torch.ones(1)
        dist.all_reduce(total)
    """,
}
TESTLIST = """
    name,timeout,ranks,framework,command
    test_as_under_torchrun,300,3,torch,
    test_one_rank_dies,300,2,torch,
    test_falls_back,300,2,,
    test_own_world,300,2,torch,
    test_joins_by_itself,300,2,,
    test_is_paddles,300,2,torch,
    test_launches,300,,torch,
    test_has_no_time_for_gloo,300,2,torch,
    command_sums,300,2,torch,python sums.py
    command_ends_at_once,300,3,torch,python ends_at_once.py
    command_falls_back,300,2,,python falls_back.py
"""


@pytest.fixture(scope="module")
def outcomes(module_project):
    as_inside_torchrun = {"RANK": 5, "WORLD_SIZE": 8, "TORCHELASTIC_USE_AGENT_STORE": "True"}
    return module_project.write(TESTLIST, **MODULES).ctest("-j4", env=as_inside_torchrun)


@needs_torch
@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        ("test_as_under_torchrun", "Passed", "3 run, 0 skipped, 0 failed; 3 ranks.*gloo in place of nccl"),
        ("test_one_rank_dies", "Failed", "^gen_tests: rank 1 failed in .*wrong shard"),
        (
            "test_falls_back",
            "Failed",
            "^gen_tests: each .* world of one to torch; set the row's framework cell to torch",
        ),
        ("test_own_world", "Failed", "^gen_tests: each .* world of one to torch: .* clear the ranks cell"),
        ("test_joins_by_itself", "Passed", "1 run"),
        ("test_is_paddles", "Failed", "^gen_tests: each .* to paddle; set the row's framework cell to paddle"),
        ("test_launches", "Passed", "2 run"),
        ("test_has_no_time_for_gloo", "Passed", "ended while gloo was still busy"),
        ("command_sums", "Passed", "2 ranks"),
        ("command_ends_at_once", "Passed", "3 ranks"),
        ("command_falls_back", "Failed", "^gen_tests: each .* world of one to torch; set the row's framework cell"),
    ],
)
def test_outcome(outcomes, name, status, says):
    assert outcomes[name].status == status, outcomes[name].output
    assert re.search(says, outcomes[name].output, re.DOTALL), outcomes[name].output


@needs_torch
def test_an_idle_gloo_gets_no_note(outcomes):
    assert "still busy" not in outcomes["command_sums"].output


@needs_torch
def test_forked_ranks_are_as_new(outcomes):
    facts = [json.loads(text) for text in re.findall(r"facts (\{.*\})", outcomes["test_as_under_torchrun"].output)]
    assert [each["env"] for each in facts] == [[rank, rank, "3", "3", "0", "127.0.0.1"] for rank in "012"]
    assert all(each["is_warm"] for each in facts)
    assert len({each["random"] for each in facts}) == 3
