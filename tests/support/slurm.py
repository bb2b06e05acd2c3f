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


@contextmanager
def cluster(machine):
    """Gives a function that runs one of Slurm's commands. It ends with the machine."""
    if os.geteuid() or not all(map(shutil.which, ["slurmctld", "slurmd", "munged", "sbatch"])):
        pytest.skip("needs root, and Debian's slurm-wlm")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (folder := Path(name)).chmod(0o755)
        (key := folder / "munge.key").write_bytes(os.urandom(64))
        key.chmod(0o600)
        about = {
            "host": socket.gethostname().partition(".")[0],
            "ports": [free_port(), free_port()],
        }
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, **about))
        machine.env["SLURM_CONF"] = str(folder / "slurm.conf")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        machine.spawn(
            ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        )
        wait_for((folder / "munge.socket").exists, "munge")
        for daemon in "slurmctld", "slurmd":
            machine.spawn([daemon, "-D"])

        def run(*command):
            options = {"env": machine.env, "cwd": machine.folder, "capture_output": True}
            return subprocess.run(command, text=True, timeout=30, **options).stdout.strip()

        wait_for(lambda: run("sinfo", "-h", "-o%T") == "idle", "Slurm", 40)
        try:
            yield run
        finally:
            machine.kill_all()
