"""What runs inside a Slurm job: a worker, which checkpoints before the job is queued again."""

import math
import os
import signal
import subprocess
import time
from typing import Any

import submitit

from coord.base import environment

DRAIN_SECONDS = 45
POLL_SECONDS = 0.2
MEMORY_SHARE = 0.85  # Of the job's memory. The rest is for Ray.


class BatchWorker:
    """The callable that submitit runs. It is stored with pickle, so it holds only options."""

    def __init__(self, prefix: str, options: list[str]) -> None:
        self.prefix = prefix
        self.options = options

    def __call__(self) -> None:
        name = self.prefix + os.environ["SLURM_JOB_ID"]
        self._worker = subprocess.Popen(
            environment.python_command("coord", "worker", "--name", name, *self.options),
            env=_confined_environment(),
            # Slurm's warning of the time limit goes to every process, and would end them.
            preexec_fn=lambda: signal.signal(signal.SIGUSR2, signal.SIG_IGN),
        )
        status = self._wait(math.inf)
        if status:
            raise RuntimeError(f"The worker ended with status {status}.")

    def checkpoint(self) -> Any:
        """Drain the worker. submitit calls this on that warning, and then queues the job again."""
        self._worker.terminate()
        self._wait(DRAIN_SECONDS)
        return submitit.helpers.DelayedSubmission(BatchWorker(self.prefix, self.options))

    def _wait(self, seconds: float) -> int | None:
        """Return the worker's exit status, or None if it still runs after `seconds`.

        This polls, since `checkpoint` runs in a signal's handler and could not take `wait`'s lock.
        """
        deadline = time.monotonic() + seconds
        while self._worker.poll() is None and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return self._worker.returncode


def _confined_environment() -> dict[str, str]:
    """Return an environment that holds a worker to its job's size. Not every cluster does that."""
    env = dict(os.environ)
    env.setdefault("LOKY_MAX_CPU_COUNT", env.get("SLURM_CPUS_PER_TASK", "1"))
    cpus = int(env.get("SLURM_CPUS_ON_NODE") or env.get("SLURM_CPUS_PER_TASK", "1"))
    by_cpus = int(env.get("SLURM_MEM_PER_CPU", 0)) * cpus
    megabytes = int(env.get("SLURM_MEM_PER_NODE", 0)) or by_cpus
    if megabytes:
        env["COORD_MEMORY_GB"] = str(MEMORY_SHARE * megabytes * 2**20 / 1e9)
    return env
