"""Submit, list and cancel a fleet's workers. Slurm's own queue is the only record of them."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from coord.base import environment
from coord.errors import CoordError, InputError, quoted, redacted
from coord.schema import Config, Record
from coord.storage import hashes

NAME = "coord-"  # With the pool.
PREFIX = "slurm"  # With the job's id, it starts the worker's name.
WARNING_SECONDS = 60  # Before the time limit.
CPUS = 4
MOST_REQUEUES = 100_000
COMMAND_SECONDS = 60


class Job(Record):
    id: str
    pool: str
    state: str  # As Slurm names it, in lower case.
    reason: str


@dataclass(frozen=True)
class Request:
    pool: str
    minutes: int
    cpus: int
    megabytes: int | None = None
    gpus: int = 0
    partition: str | None = None
    account: str | None = None
    allow_code: bool = False


def folder() -> Path:
    return environment.home() / "slurm"


def make_folder() -> None:
    for path in environment.home(), folder():
        path.mkdir(0o700, parents=True, exist_ok=True)


def is_of(worker: str, job: str) -> bool:
    return worker.startswith(f"{PREFIX}{job}-")


def tag() -> str:
    """The comment on this fleet's jobs."""
    return f"coord:{hashes.short(redacted(environment.redis_url() or '').encode())}"


def require() -> None:
    if not shutil.which("sbatch"):
        raise InputError("sbatch is not on PATH. Run this on a login node of the Slurm cluster.")
    if not environment.redis_url():
        raise InputError(
            "COORD_REDIS_URL is not set, and the local stack is closed to other machines. Run a "
            "Redis that the nodes reach, and `coord coordinator`."
        )


def jobs(pool: str | None = None) -> list[Job]:
    """This user's, for this fleet."""
    found = []
    for line in _call("squeue", "--me", "--noheader", "--format=%i|%j|%T|%r|%k").splitlines():
        number, name, state, reason, comment = [*line.split("|", 4), *[""] * 4][:5]
        if comment == tag() and pool in (None, own := name.removeprefix(NAME)):
            found.append(Job(id=number, pool=own, state=state.lower(), reason=reason))
    return found


def waiting(workers: list[str]) -> list[Job]:
    """The jobs whose workers are not among those. Slurm is asked only if coord has used it."""
    is_used = environment.redis_url() and folder().is_dir() and shutil.which("squeue")
    return [
        job.model_copy(update={"state": job.state.replace("running", "starting")})
        for job in (jobs() if is_used else ())
        if job.state != "completing" and not any(is_of(name, job.id) for name in workers)
    ]


def default_cpus(partition: str | None) -> int:
    listed = _call(
        "sinfo",
        "--noheader",
        "--exact",
        "--format=%c",
        *[f"--partition={partition}"] * bool(partition),
    )
    return min(CPUS, max(map(int, re.findall(r"\d+", listed)), default=CPUS))


def submit(request: Request, count: int) -> list[str]:
    import submitit

    from coord.slurm.batch import BatchWorker

    make_folder()
    os.environ.update(COORD_HOME=str(environment.home()), COORD_STORE=environment.store_url())
    executor = submitit.SlurmExecutor(folder(), max_num_timeout=MOST_REQUEUES)
    keys: Config = {"partition": request.partition, "account": request.account}
    keys |= {"mem": request.megabytes and f"{request.megabytes}M"}
    keys |= {"gres": request.gpus and f"gpu:{request.gpus}"}
    executor.update_parameters(
        job_name=NAME + request.pool,
        comment=tag(),
        time=request.minutes,
        cpus_per_task=request.cpus,
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        wckey=None,  # A cluster that checks them would refuse submitit's own.
        additional_parameters={"requeue": True},
        srun_args=[f"--cpus-per-task={request.cpus}"],
        **{key: value for key, value in keys.items() if value},
    )
    options = ["--pool", request.pool, "--wait", "120", *["--allow-code"] * request.allow_code]
    options += ["--gpus", str(request.gpus)] if request.gpus else []
    try:
        return [executor.submit(BatchWorker(PREFIX, options)).job_id for _ in range(count)]
    except submitit.core.utils.FailedJobError as error:
        said = " ".join(str(error).replace("sbatch: error: ", "").split())
        raise InputError(f"Slurm refused the job: {said}. Change the options.") from None


def cancel(numbers: Iterable[str]) -> None:
    """Their workers get SIGTERM, and checkpoint."""
    if numbers := list(numbers):
        _call("scancel", *numbers)


def _call(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CoordError(f"Cannot run {command[0]}: {error}. Check that Slurm is up.") from None
    if done.returncode:
        raise CoordError(f"{command[0]} said: {done.stderr.strip()}. Check that Slurm is up.")
    return done.stdout


def minutes(text: str) -> int:
    """Slurm's spellings, or a number with m, h or d."""
    if short := re.fullmatch(r"(\d{1,6})([mhd]?)", text):
        found = int(short[1]) * {"": 1, "m": 1, "h": 60, "d": 1440}[short[2]]
    elif long := re.fullmatch(r"(\d{1,4})-(\d\d?)(?::(\d\d))?(?::(\d\d))?", text) or re.fullmatch(
        r"()(?:(\d{1,4}):)?(\d{1,4}):(\d\d)", text
    ):
        days, hours, whole, seconds = (int(part or 0) for part in long.groups())
        found = 1440 * days + 60 * hours + whole + (seconds + 59) // 60
    else:
        found = 0
    if found < 3:  # Slurm's warning may come two minutes before the end.
        raise InputError(
            f"--time: got {quoted(text)}. Write 3 minutes or more, like 90, 4h or 4:00:00."
        )
    return found


def megabytes(text: str) -> int:
    found = re.fullmatch(r"(?i)(\d{1,7}(?:\.\d+)?) ?([mgt]?)(?:i?b)?", text)
    size = float(found[1]) * 1024 ** "mgt".index(found[2].lower() or "m") if found else 0
    if size < 1000:
        raise InputError(f"--memory: got {quoted(text)}. Write 1G or more, with its unit: 32G.")
    return round(size)
