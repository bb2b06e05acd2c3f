import math
import re
from typing import Any

import click

from coord.cli.services import become, wait_option
from coord.errors import InputError, quoted

_COUNT = click.IntRange(1, 4096)


@click.command()
@click.option("--pool", default="cpu", show_default=True, help="The queue to serve.")
@click.option("--slots", type=_COUNT, help="Jobs at once. By default one a core, or one a GPU.")
@click.option("--threads", type=_COUNT, help="Threads a job. By default the cores over the slots.")
@click.option("--gpus", type=_COUNT, help="GPUs to use. By default all in pool gpu, else none.")
@click.option("--custom", multiple=True, metavar="NAME=AMOUNT", help="A resource that it has.")
@click.option("--ray-address", help="Join this Ray cluster, in place of starting a Ray.")
@click.option("--allow-code", is_flag=True, help="Run functions and commands: anyone's code.")
@click.option("--keep-scratch", is_flag=True, help="Keep each job's folder, in COORD_HOME/scratch.")
@click.option("--name", help="The start of its name. By default the pool.")
@click.option("--optional", is_flag=True, help="With no usable GPU, say why and stay idle.")
@click.option("--heartbeat-file", type=click.Path(), help="Touched each second once it is ready.")
@wait_option
def command(custom: tuple[str, ...], **options: Any) -> None:
    """Run a worker. With no COORD_REDIS_URL, it joins the local stack."""
    from coord.schema.spec import check_name

    for flag in "pool", "name":
        if options[flag] is not None:
            check_name(f"--{flag}", options[flag])
    resources = dict(_parse_resource(text) for text in custom)
    become("workers", custom=resources, **options)


def _parse_resource(text: str) -> tuple[str, float]:
    name, _, digits = text.partition("=")
    try:
        amount = float(digits)
    except ValueError:
        amount = math.nan
    is_custom_name = re.fullmatch(r"\w+", name) and name not in ("CPU", "GPU")
    if not is_custom_name or not 0 < amount < math.inf:
        raise InputError(f"--custom: got {quoted(text)}. Write NAME=AMOUNT, such as licence=2.")
    return name, amount
