"""What runs inside a Slurm job: a worker, which checkpoints before the job is queued again."""

import os
import signal
import subprocess
import time
from typing import Any

import submitit

from coord.base import environment

DRAIN_SECONDS = 45
MEMORY_SHARE = 0.85  # Of the job's. The rest is for Ray.


class BatchWorker:
    """submitit stores it with pickle, so it holds only the worker's options."""

    def __init__(self, prefix: str, options: list[str]) -> None:
        self.prefix, self.options = prefix, options

    def __call__(self) -> None:
        env, name = dict(os.environ), self.prefix + os.environ["SLURM_JOB_ID"]
        # Not every cluster confines a job to what it asked for.
        env.setdefault("LOKY_MAX_CPU_COUNT", env.get("SLURM_CPUS_PER_TASK", "1"))
        if megabytes := int(env.get("SLURM_MEM_PER_NODE", 0)):
            env["COORD_MEMORY_GB"] = str(MEMORY_SHARE * megabytes * 2**20 / 1e9)
        self._worker = subprocess.Popen(
            environment.python_command("coord", "worker", "--name", name, *self.options),
            env=env,
            # Slurm's warning of the time limit goes to every process, and would end them.
            preexec_fn=lambda: signal.signal(signal.SIGUSR2, signal.SIG_IGN),
        )
        if status := self._wait(float("inf")):
            raise RuntimeError(f"The worker ended with status {status}.")

    def checkpoint(self) -> Any:
        """submitit calls it on that warning, and then queues the job again."""
        self._worker.terminate()
        self._wait(DRAIN_SECONDS)
        return submitit.helpers.DelayedSubmission(BatchWorker(self.prefix, self.options))

    def _wait(self, seconds: float) -> int | None:
        """Not with `wait`, whose lock a signal's handler could not take."""
        deadline = time.monotonic() + seconds
        while self._worker.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
        return self._worker.returncode
