import click

from coord.cli.arguments import json_option
from coord.cli.output import print_json, say
from coord.errors import InputError


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Keep the local stack warm until `coord down`."""
    from coord.base import environment
    from coord.local.link import Link

    if environment.redis_url():
        raise InputError("COORD_REDIS_URL is set, so coord uses no local stack. Unset it.")
    with Link() as link:
        assert link.stack
        link.stack.request("serve")
        workers = link.wait_until_served()
        link.stack.request("pin")
    slots = sum(worker.slots for worker in workers)
    say(f"The local stack is up, with {slots} slots. Stop it with `coord down`.")
    if as_json:
        print_json({"redis": link.connection.url, "slots": slots})
