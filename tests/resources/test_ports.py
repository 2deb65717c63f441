import socket
import subprocess
import sys
from pathlib import Path

import pytest

from gen_tests.base.errors import InputError
from gen_tests.resources import ports
from gen_tests.resources.ports import Lease


@pytest.fixture
def ten_ports(monkeypatch):
    """Below where real leases are taken, so that tests which run meanwhile do not matter."""
    span = next(range(first, first + 10) for first in range(12000, 13000, 10) if Lease(10, first).first)
    monkeypatch.setattr(ports, "_spans", lambda: [span])
    return span


pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def test_a_port_in_use_is_avoided(ten_ports):
    with socket.create_server(("127.0.0.1", ten_ports[3])):
        lease = Lease(6)
        assert lease.first == ten_ports[4]
        with pytest.raises(InputError, match="no 4 consecutive ports"):
            Lease(4)


def test_a_lease_is_exclusive_and_vanishes_with_its_holder(ten_ports):
    code = f"from gen_tests.resources.ports import Lease; held = Lease(10, {ten_ports[0]}); print(held.first); input()"
    with subprocess.Popen([sys.executable, "-uc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert int(holder.stdout.readline()) == ten_ports[0]
        assert Lease(1, ten_ports[9]).first == 0
        holder.kill()
    assert Lease(10).first == ten_ports[0]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the range from /proc")
def test_leases_avoid_the_ephemeral_range():
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    assert [first for first in (Lease(5).first for _ in range(200)) if low - 5 < first <= high] == []


def test_a_test_can_bind_all_of_its_ports(project):
    module = """
        import os, socket
        def test_it():
            first = int(os.environ["PADDLE_DIST_UT_PORT"])
            endpoints = [int(each.split(":")[1]) for each in os.environ["PADDLE_TRAINER_ENDPOINTS"].split(",")]
            assert first not in range(21200, 23000)
            if os.environ["PADDLE_TRAINER_ID"] == "0":
                held = [socket.create_server(("127.0.0.1", port)) for port in [*range(first, first + 5), *endpoints]]
    """
    project.write(
        "name,ranks,num_port,launcher\ntest_a,2,5,run.sh",
        {"run.sh": "python -m pytest -p no:cacheprovider test_a.py"},
        test_a=module,
    )
    status, output = project.ctest()["test_a"]
    assert status == "Passed" and "1 run" in output, output
