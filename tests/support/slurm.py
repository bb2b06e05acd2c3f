"""A Slurm of one node on loopback, with a configuration and a munge of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.rig import free_port, wait_for

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes={host} Default=YES State=UP
"""


def _start_munge(machine, folder):
    key = folder / "munge.key"
    key.write_bytes(os.urandom(64))
    key.chmod(0o600)
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    machine.spawn(["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files])
    wait_for((folder / "munge.socket").exists, "munge")


@contextmanager
def cluster(machine):
    """Start Slurm, and give a function that runs one of its commands. It ends with the machine."""
    if os.geteuid() or not all(map(shutil.which, ["slurmctld", "slurmd", "munged", "sbatch"])):
        pytest.skip("needs root, and Debian's slurm-wlm")

    def run(*command):
        done = subprocess.run(
            command, env=machine.env, cwd=machine.folder, capture_output=True, text=True, timeout=30
        )
        return done.stdout.strip()

    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        ports = [free_port(), free_port()]
        configuration = folder / "slurm.conf"
        configuration.write_text(CONFIGURATION.format(folder=folder, host=host, ports=ports))
        machine.env["SLURM_CONF"] = str(configuration)
        _start_munge(machine, folder)
        for daemon in "slurmctld", "slurmd":
            machine.spawn([daemon, "-D"])
        wait_for(lambda: run("sinfo", "-h", "-o%T") == "idle", "Slurm", 40)
        try:
            yield run
        finally:
            machine.kill_all()
