import re
import signal
import threading
from typing import Any

import click

from coord.cli.output import json_option, print_json, say
from coord.errors import InputError, quoted

_COUNT = click.IntRange(1, 4096)
CEILING = 4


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
def command(pool: str | None, workers: int | None, auto: bool, stop: bool, **flags: Any) -> None:
    """Start workers as Slurm jobs."""
    from coord.base import logs
    from coord.local.link import Link
    from coord.schema.spec import POOL_PATTERN
    from coord.slurm import queue, scaling

    for flag, value in {"pool": pool, **{k: flags[k] for k in ("partition", "account")}}.items():
        pattern = POOL_PATTERN if flag == "pool" else r"\w[\w.,@-]*"
        if value is not None and not re.fullmatch(pattern, value):
            raise InputError(f'--{flag}: got {quoted(value)}. Use letters, digits, "-" and "_".')
    if stop and (auto or workers):
        raise InputError("--stop starts nothing. Remove --auto and --workers.")
    size = queue.minutes(flags["time"]), flags["memory"] and queue.megabytes(flags["memory"])
    queue.require()
    if stop:
        scaling.ask_to_stop(pool)
        queue.cancel(numbers := [job.id for job in queue.jobs(pool)])
        return _tell(f"Cancelled {len(numbers)} job(s)", numbers, flags["as_json"])
    gpus = int(pool == "gpu") if flags["gpus"] is None else flags["gpus"]
    same = {key: flags[key] for key in ("partition", "account", "allow_code")}
    cpus = flags["cpus"] or queue.default_cpus(flags["partition"])
    request = queue.Request(pool or "cpu", size[0], cpus, size[1], gpus, **same)
    with Link() as link:
        if not auto:
            numbers = queue.submit(request, workers or 1)
            return _tell(f"Submitted {len(numbers)} job(s)", numbers, flags["as_json"])
        logs.configure()
        asked = threading.Event()
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda *_: asked.set())
        say(f"Following pool {request.pool}: 0 to {workers or CEILING} workers, until Ctrl-C.")
        return scaling.follow(
            link, request, scaling.Scaler(workers or CEILING, flags["idle"]), asked
        )


def _tell(what: str, numbers: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"jobs": numbers})
    else:
        click.echo(what + (f": {', '.join(numbers)}." if numbers else "."))
