"""Submit, list and cancel a fleet's workers. Slurm's own queue is the only record of them."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from coord.base import environment
from coord.errors import CoordError, InputError, redacted
from coord.schema import Config, Record
from coord.storage import hashes

JOB_PREFIX = "coord-"  # A job's name is this and its pool.
WORKER_PREFIX = "slurm"  # A worker's name starts with this and its job's id.
WARNING_SECONDS = 60  # How long before its time limit a job is told to checkpoint.
REDIS_WAIT_SECONDS = 120
DEFAULT_CPUS = 4
MOST_REQUEUES = 100_000
COMMAND_SECONDS = 60


class Job(Record):
    id: str
    pool: str
    state: str  # As Slurm names it, in lower case.
    reason: str

    @property
    def worker_name(self) -> str:
        """Return the start of its worker's name, which is all that is known until that joins."""
        return WORKER_PREFIX + self.id

    @property
    def is_ending(self) -> bool:
        return self.state == "completing"


@dataclass(frozen=True)
class Request:
    """What each worker's job asks of Slurm."""

    pool: str
    minutes: int
    cpus: int
    megabytes: int | None = None
    gpus: int = 0
    partition: str | None = None
    account: str | None = None
    allow_code: bool = False


def folder() -> Path:
    """Return the folder of the jobs' scripts and logs."""
    return environment.home() / "slurm"


def make_folder() -> None:
    for path in environment.home(), folder():  # `parents` alone would not make the first private.
        path.mkdir(0o700, parents=True, exist_ok=True)


def is_worker_of(worker_name: str, job_id: str) -> bool:
    return worker_name.startswith(f"{WORKER_PREFIX}{job_id}-")


def fleet_id() -> str:
    """Return a word that tells this fleet from the user's others."""
    return hashes.short(redacted(environment.redis_url() or "").encode())


def _comment() -> str:
    return f"coord:{fleet_id()}"


def require() -> None:
    """Raise unless workers can be launched from here."""
    if not shutil.which("sbatch"):
        raise InputError("sbatch is not on PATH. Run this on a login node of the Slurm cluster.")
    if not environment.redis_url():
        raise InputError(
            "COORD_REDIS_URL is not set, and the local stack is closed to other machines. Run a "
            "Redis that the nodes reach, and `coord coordinator`."
        )


def jobs(pool: str | None = None) -> list[Job]:
    """Return this user's jobs for this fleet: those of `pool`, or with none, all."""
    listing = _call("squeue", "--me", "--noheader", "--format=%i|%j|%T|%r|%k")
    fleet_jobs = []
    for line in listing.splitlines():
        fields = line.split("|")
        if fields[4:] != [_comment()]:
            continue
        job_id, name, state, reason, _ = fields
        job_pool = name.removeprefix(JOB_PREFIX)
        if pool in (None, job_pool):
            fleet_jobs.append(Job(id=job_id, pool=job_pool, state=state.lower(), reason=reason))
    return fleet_jobs


def waiting(worker_names: list[str]) -> list[Job]:
    """Return the jobs whose workers have yet to join. Slurm is asked only if coord has used it."""
    if not (environment.redis_url() and folder().is_dir() and shutil.which("squeue")):
        return []
    waiting_jobs = []
    for job in jobs():
        if job.is_ending or any(is_worker_of(name, job.id) for name in worker_names):
            continue
        state = "starting" if job.state == "running" else job.state
        waiting_jobs.append(job.model_copy(update={"state": state}))
    return waiting_jobs


def default_cpus(partition: str | None) -> int:
    """Return `DEFAULT_CPUS`, or the cores of the partition's largest node if that has fewer."""
    command = ["sinfo", "--noheader", "--exact", "--format=%c"]
    if partition:
        command.append(f"--partition={partition}")
    node_sizes = [int(digits) for digits in re.findall(r"\d+", _call(*command))]
    return min(DEFAULT_CPUS, max(node_sizes, default=DEFAULT_CPUS))


def submit(request: Request, count: int) -> list[str]:
    """Submit `count` jobs of one worker each, and return their ids."""
    import submitit

    from coord.slurm.batch import BatchWorker

    make_folder()
    os.environ.update(COORD_HOME=str(environment.home()), COORD_STORE=environment.store_url())
    executor = submitit.SlurmExecutor(folder(), max_num_timeout=MOST_REQUEUES)
    executor.update_parameters(**_sbatch_parameters(request))
    worker = BatchWorker(WORKER_PREFIX, _worker_options(request))
    try:
        return [executor.submit(worker).job_id for _ in range(count)]
    except submitit.core.utils.FailedJobError as error:
        reason = " ".join(str(error).replace("sbatch: error: ", "").split())
        raise InputError(f"Slurm refused the job: {reason}. Change the options.") from None


def _sbatch_parameters(request: Request) -> Config:
    parameters: Config = {
        "job_name": JOB_PREFIX + request.pool,
        "comment": _comment(),
        "time": request.minutes,
        "cpus_per_task": request.cpus,
        "signal_delay_s": WARNING_SECONDS,
        "stderr_to_stdout": True,
        "wckey": None,  # A cluster that checks them would refuse submitit's own.
        "additional_parameters": {"requeue": True},
        "srun_args": [f"--cpus-per-task={request.cpus}"],
    }
    if request.partition:
        parameters["partition"] = request.partition
    if request.account:
        parameters["account"] = request.account
    if request.megabytes:
        parameters["mem"] = f"{request.megabytes}M"
    if request.gpus:
        parameters["gres"] = f"gpu:{request.gpus}"
    return parameters


def _worker_options(request: Request) -> list[str]:
    options = ["--pool", request.pool, "--wait", str(REDIS_WAIT_SECONDS)]
    if request.allow_code:
        options.append("--allow-code")
    if request.gpus:
        options += ["--gpus", str(request.gpus)]
    return options


def cancel(job_ids: Collection[str]) -> None:
    """Cancel these jobs. Their workers get SIGTERM, and checkpoint."""
    if job_ids:
        _call("scancel", *job_ids)


def _call(*command: str) -> str:
    """Run one of Slurm's commands, and return its output."""
    program = command[0]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CoordError(f"Cannot run {program}: {error}. Check that Slurm is up.") from None
    if answer.returncode:
        raise CoordError(f"{program} said: {answer.stderr.strip()}. Check that Slurm is up.")
    return answer.stdout
