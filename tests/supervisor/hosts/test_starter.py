import re

import pytest

from support import PASSES, write


@pytest.fixture
def project(project):
    return project.write("name,ranks,nodes\ntest_a,2,2", test_a=PASSES)


def test_too_few_hosts_is_a_skip(project, tmp_path):
    write(tmp_path, {"hostfile": "# comment\nonly slots=8\nme@only\n"})
    for env, reason in (
        ({}, "has 1; set GEN_TESTS_HOSTFILE"),
        ({"GEN_TESTS_HOSTFILE": "hostfile", "PWD": tmp_path}, f"{tmp_path}/hostfile has 1"),
        ({"SLURM_JOB_ID": 1, "SLURM_JOB_NUM_NODES": 1}, "this Slurm allocation has 1"),
    ):
        status, output = project.ctest(env=env)["test_a"]
        assert status == "Skipped" and f"needs 2 hosts, {reason}" in output


@pytest.mark.parametrize("is_relative", [False, True])
def test_a_starter_that_fails_is_quoted(project, tmp_path, is_relative):
    write(tmp_path, {"hostfile": "a.invalid\nb.invalid", "bin/mpirun": "#!/bin/sh\necho no route; exit 3"})
    (tmp_path / "bin/mpirun").chmod(0o755)
    project.prefix = ["sh", "-c", f'cd {tmp_path} && PATH={tmp_path}/bin:$PATH "$@"', "-"]
    hostfile = "hostfile" if is_relative else tmp_path / "hostfile"
    env = {"GEN_TESTS_HOSTFILE": hostfile, "GEN_TESTS_HEAD_ADDRESS": "127.0.0.1"}
    status, output = project.ctest(env=env)["test_a"]
    assert status == "Failed" and "mpirun ended with status 3 before every host had answered\nno route" in output


def test_mpirun_serves_root_and_gets_the_users_settings(project, tmp_path):
    script = '#!/bin/sh\necho "$@"; env | grep ^OMPI_MCA_ | sort; exit 3'
    write(tmp_path, {"hostfile": "a.invalid\nb.invalid", "bin/mpirun": script})
    (tmp_path / "bin/mpirun").chmod(0o755)
    project.prefix = ["sh", "-c", f'PATH={tmp_path}/bin:$PATH "$@"', "-"]
    users = [f"OMPI_MCA_{name}" for name in ("ess_base_verbose", "orte_keep_fqdn_hostnames", "orte_launch_agent")]
    stale = [f"OMPI_MCA_{name}" for name in ("ess", "ess_base_vpid", "orte_launch", "orte_hnp_uri", "orte_ess_vpid")]
    env = {"GEN_TESTS_HOSTFILE": tmp_path / "hostfile", "GEN_TESTS_HEAD_ADDRESS": "127.0.0.1"}
    output = project.ctest(env=env | dict.fromkeys(users + stale, "1"))["test_a"].output
    assert " --allow-run-as-root " in output
    assert re.findall(r"(OMPI_MCA_(?:ess|orte)\w*)=1", output) == users
