"""Two hosts on this machine: each has its own network, name and processes, and a veth pair joins them."""

import contextlib
import os
import shlex
import stat
import subprocess

import psutil

from support import environment, run, wait_until, write

ADDRESSES = {"alpha": "10.77.0.1", "beta": "10.77.0.2"}
SLURM_CONF = """
    ClusterName=test
    SlurmctldHost=alpha({alpha})
    SlurmUser=root
    AuthType=auth/none
    CredType=cred/none
    ProctrackType=proctrack/linuxproc
    TaskPlugin=task/none
    MpiDefault=none
    MailProg=/bin/true
    GresTypes=gpu
    SelectType=select/cons_tres
    SlurmdParameters=config_overrides
    ReturnToService=2
    StateSaveLocation={folder}/state
    SlurmdSpoolDir={folder}/spool-%n
    SlurmctldPidFile={folder}/slurmctld.pid
    SlurmdPidFile={folder}/slurmd-%n.pid
    SlurmctldLogFile={folder}/slurmctld.log
    SlurmdLogFile={folder}/slurmd-%n.log
    NodeName=alpha NodeAddr={alpha} CPUs=2 Gres=gpu:2
    NodeName=beta NodeAddr={beta} CPUs=2 Gres=gpu:2
    PartitionName=all Nodes=ALL Default=YES State=UP
"""
# MPICH takes the end of its remote shell for the end of what that runs.
WAITING_RSH = """
    #!/bin/sh
    host=$1; shift
    mkfifo {folder}/ended-$$
    printf "%s; echo > {folder}/ended-$$\\n" "$*" > {folder}/$host
    read -r line < {folder}/ended-$$
"""


class Host:
    """Runs each line that arrives on its pipe. What it runs is thus no descendant of the sender, as with ssh."""

    def __init__(self, name, folder, env):
        self.name, self.pipe = name, folder / ADDRESSES[name]
        os.mkfifo(self.pipe)
        script = f"""
            hostname {name}; mount --bind {folder}/hosts /etc/hosts; ip link set lo up
            exec 3<>{self.pipe}; echo ready
            while read -r line <&3; do sh -c "$line" </dev/null >>{folder}/{name}.log 2>&1 & done
        """
        command = [
            "unshare",
            "--net",
            "--uts",
            "--pid",
            "--mount-proc",
            "--fork",
            "--kill-child",
            "bash",
            "-ec",
            script,
        ]
        self.process = subprocess.Popen(command, env=environment(env), stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n"
        (self.init,) = psutil.Process(self.process.pid).children()
        self.enter = ["nsenter", "--target", str(self.init.pid), "--net", "--uts", "--pid", "--mount"]

    def start(self, *command):
        self.pipe.write_text(shlex.join(command) + "\n")

    def power_off(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@contextlib.contextmanager
def cluster(folder, starter):
    """Yields the hosts, and the words that run a command on the first one, ready for mpirun or srun."""
    names = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
    write(folder, {"hosts": f"127.0.0.1 localhost\n{names}", "hostfile": "\n".join(ADDRESSES.values())})
    write(folder, {"rsh": f'#!/bin/sh\nhost=$1; shift; printf "%s\\n" "$*" > {folder}/$host'})
    write(folder, {"slurm.conf": SLURM_CONF.format(folder=folder, **ADDRESSES)})
    write(folder, {"waiting-rsh": WAITING_RSH.format(folder=folder)})
    for script in ("rsh", "waiting-rsh"):
        (folder / script).chmod(0o755)
    env = {"SLURM_CONF": folder / "slurm.conf"}
    with contextlib.ExitStack() as stack:
        hosts = []
        for name in ADDRESSES:
            hosts.append(Host(name, folder, env))
            stack.callback(hosts[-1].power_off)
        alpha, beta = hosts
        run(
            "ip", "link", "add", "wire", "netns", alpha.init.pid, "type", "veth", "peer", "wire", "netns", beta.init.pid
        )
        for host in hosts:
            run(*host.enter, "sh", "-ec", f"ip address add {ADDRESSES[host.name]}/24 dev wire; ip link set wire up")
        if starter == "mpirun":
            env |= {"GEN_TESTS_HOSTFILE": folder / "hostfile", "PRTE_MCA_plm_ssh_agent": folder / "rsh"}
            env["OMPI_MCA_plm_rsh_agent"] = folder / "rsh"  # its name before Open MPI 5
            env |= {"HYDRA_LAUNCHER": "rsh", "HYDRA_LAUNCHER_EXEC": folder / "waiting-rsh"}
        prefix = [*alpha.enter, "env", *(f"{name}={value}" for name, value in env.items())]
        if starter == "slurm":
            # Any device file will do for a GPU. These are /dev/null and /dev/zero.
            write(folder, {"gres.conf": f"Name=gpu File={folder}/gpu[0-1]\n"})
            for index, minor in enumerate((3, 5)):
                os.mknod(folder / f"gpu{index}", stat.S_IFCHR | 0o666, os.makedev(1, minor))
            alpha.start("slurmctld", "-D")
            for host in hosts:
                host.start("slurmd", "-D")
            wait_until(lambda: run(*prefix, "sinfo", "-h", "-o", "%D %t", status=None) == "2 idle\n")
            prefix += ["salloc", "--quiet", "--nodes=2", "--no-kill"]
        yield hosts, prefix
