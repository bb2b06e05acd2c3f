"""`coord quota`: cap the slots that an owner's studies may hold."""

import click

from coord.cli.arguments import json_option
from coord.cli.output import print_json, print_table, say
from coord.errors import InputError


@click.command()
@click.argument("owner", required=False)
@click.argument("slots", required=False, type=click.IntRange(0, 2**31 - 1))
@click.option("--remove", is_flag=True, help="Take OWNER's cap away.")
@json_option
def command(owner: str | None, slots: int | None, remove: bool, as_json: bool) -> None:
    """Cap an owner's slots, over all pools, and list the caps.

    Jobs that are running go on to their end.
    """
    from coord.local.link import Link

    changes = remove + (slots is not None)
    if changes != bool(owner):
        raise InputError("Write `coord quota OWNER SLOTS`, or `coord quota OWNER --remove`.")
    with Link() as link:
        if owner:
            link.roster.cap(owner, slots)
        quotas = dict(sorted(link.roster.quotas().items()))
    if as_json:
        print_json(quotas)
    elif quotas:
        print_table(("owner", "slots"), quotas.items())
    else:
        say("No owner has a cap.")
