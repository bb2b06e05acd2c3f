"""`coord reserve`: keep a pool for the studies that name it."""

import click

from coord.cli.arguments import json_option
from coord.cli.output import print_json, print_table, say
from coord.errors import InputError


@click.command()
@click.argument("pool", required=False)
@click.argument("owners", nargs=-1)
@click.option("--remove", is_flag=True, help="Open POOL to all studies again.")
@json_option
def command(pool: str | None, owners: tuple[str, ...], remove: bool, as_json: bool) -> None:
    """Keep a pool for the studies that name it, and list the reserved pools.

    With OWNERS, only their studies may name it.
    """
    from coord.local.link import Link
    from coord.schema.spec import check_name

    if remove and (owners or not pool):
        raise InputError("--remove: it takes only a pool. Write `coord reserve POOL --remove`.")
    if pool is not None:
        check_name("POOL", pool)
    with Link() as link:
        if pool:
            link.roster.reserve(pool, None if remove else list(owners))
        reservations = dict(sorted(link.roster.reservations().items()))
    if as_json:
        print_json(reservations)
    elif reservations:
        rows = [(name, ", ".join(own) or "anyone") for name, own in reservations.items()]
        print_table(("pool", "may be named by"), rows)
    else:
        say("No pool is reserved.")
