"""The watcher of guards beside PyTorch's compiler."""

import importlib.util
import sys

import pytest

CASES = """
    import torch

    def test_compiles():
        for _ in range(2):
            total = torch.compile(lambda x: x + 1, backend="eager", fullgraph=True)(torch.ones(1))
            assert total.item() == 2 and torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1

    def test_makes_an_optimizer():
        optimizer = torch.optim.SGD(torch.nn.Linear(2, 2).parameters(), lr=0.1)
        if torch.version.cuda == "no such version":
            assert not optimizer
"""


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="./dev --frameworks installs PyTorch")
@pytest.mark.skipif(sys.version_info < (3, 11), reason="before 3.11, making an optimizer counts as work")
def test_the_compiler_meets_only_the_tests_code(project):
    outcome = project.write("name,framework\ntest_a,torch", test_a=CASES).ctest()["test_a"]
    assert outcome.status == "Passed" and "1 run, 1 skipped" in outcome.output, outcome.output
