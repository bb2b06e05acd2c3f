import re
import signal
import threading

import click

from coord.cli.arguments import json_option
from coord.cli.output import print_json, say
from coord.errors import InputError, quoted

_COUNT = click.IntRange(1, 4096)
CEILING = 4
SLURM_NAME_PATTERN = r"\w[\w.,@-]*"


@click.command()
@click.option("--pool", help="The queue to serve. By default cpu; with --stop, every one.")
@click.option("--workers", type=_COUNT, help=f"How many: 1. With --auto, the most: {CEILING}.")
@click.option("--auto", is_flag=True, help="Stay, and keep as many as the studies can use.")
@click.option("--stop", is_flag=True, help="Cancel the jobs that you launched for this fleet.")
@click.option("--partition", help="Slurm's partition.")
@click.option("--account", help="Slurm's account.")
@click.option("--time", default="4h", show_default=True, help="After it, a job is queued again.")
@click.option(
    "--cpus", type=_COUNT, help="Cores for each worker. By default 4, if a node has them."
)
@click.option("--memory", help="For each worker, such as 32G.")
@click.option("--gpus", type=click.IntRange(0, 64), help="For each worker. 1 in pool gpu.")
@click.option(
    "--idle",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    help="Seconds until --auto cancels an idle worker.",
)
@click.option("--allow-code", is_flag=True, help="Run functions and commands: anyone's code.")
@json_option
def command(
    pool: str | None,
    workers: int | None,
    auto: bool,
    stop: bool,
    partition: str | None,
    account: str | None,
    time: str,
    cpus: int | None,
    memory: str | None,
    gpus: int | None,
    idle: float,
    allow_code: bool,
    as_json: bool,
) -> None:
    """Start workers as Slurm jobs."""
    from coord.local.link import Link
    from coord.schema.spec import POOL_PATTERN
    from coord.slurm import launcher, queue, units
    from coord.slurm.scaling import Scaler

    _check_name("--pool", pool, POOL_PATTERN)
    _check_name("--partition", partition, SLURM_NAME_PATTERN)
    _check_name("--account", account, SLURM_NAME_PATTERN)
    if stop and (auto or workers):
        raise InputError("--stop starts nothing. Remove --auto and --workers.")
    minutes = units.minutes(time)
    megabytes = units.megabytes(memory) if memory else None
    queue.require()

    if stop:
        launcher.ask_to_stop(pool)
        job_ids = [job.id for job in queue.jobs(pool)]
        queue.cancel(job_ids)
        _print_jobs("Cancelled", job_ids, as_json)
        return

    if gpus is None:
        gpus = 1 if pool == "gpu" else 0
    request = queue.Request(
        pool=pool or "cpu",
        minutes=minutes,
        cpus=cpus or queue.default_cpus(partition),
        megabytes=megabytes,
        gpus=gpus,
        partition=partition,
        account=account,
        allow_code=allow_code,
    )
    with Link() as link:  # No job is submitted while Redis is out of reach.
        if auto:
            ceiling = workers or CEILING
            stop_event = _become_a_service()
            say(f"Following pool {request.pool}: 0 to {ceiling} workers, until Ctrl-C.")
            launcher.Launcher(link, request, Scaler(ceiling, idle)).run(stop_event)
        else:
            _print_jobs("Submitted", queue.submit(request, workers or 1), as_json)


def _check_name(flag: str, name: str | None, pattern: str) -> None:
    """Refuse a name that could add a line or an option to the job's script."""
    if name is not None and not re.fullmatch(pattern, name):
        raise InputError(f'{flag}: got {quoted(name)}. Use letters, digits, "-" and "_".')


def _become_a_service() -> threading.Event:
    """Turn the log on, and return an event that any signal to stop will set."""
    from coord.base import logs

    logs.configure()
    stop_event = threading.Event()
    for stop_signal in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop_signal, lambda *_: stop_event.set())
    return stop_event


def _print_jobs(verb: str, job_ids: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"jobs": job_ids})
    elif job_ids:
        click.echo(f"{verb} {len(job_ids)} job(s): {', '.join(job_ids)}.")
    else:
        click.echo(f"{verb} 0 job(s).")
