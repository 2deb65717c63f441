import pytest

from gen_tests.supervisor.groups.hosts.slurm import gpus_to_ask_for


def job(request, *hosts):
    lines = [f"     Nodes={names} CPU_IDs=0-1 Mem=0 GRES={resources}" for names, resources in hosts]
    return "\n".join(["JobId=7 JobName=ctest", "   NumNodes=2 NumCPUs=4", *lines, f"   {request}"])


@pytest.mark.parametrize(
    ("description", "count"),
    [
        (job("TresPerTask=gres:gpu:1", ("alpha,beta", "gpu:2(IDX:0-1)")), 2),
        (job("TresPerJob=gres/gpu:9", ("a", "gpu:a100:1(IDX:3)"), ("n[01-02]", "gpu:a100:4(IDX:0-2,5)")), 4),
        (job("TresPerJob=gres/gpu:5", ("a", "gpu:(null):1(IDX:3)"), ("b", "gpu(IDX:0-3)")), 1),
        (job("TresPerJob=gres/gpu:6", ("r[1-2]n1", "nic:1(IDX:0),gpu:a:1(IDX:0),gpu:b:2(IDX:2,3)")), 3),
        (job("TresPerNode=gres/gpu:2,gres/nic:1", ("alpha,beta", "gpu:2(IDX:0-1),nic:1(IDX:0)")), 0),
        (job("", ("alpha,beta", "")), 0),
        ("", 8),
    ],
)
def test_the_gpus_that_two_hosts_have(description, count):
    assert gpus_to_ask_for(description, 2, {"SLURM_GPUS_ON_NODE": "8"}) == count
