import click

from coord.cli.arguments import json_option
from coord.cli.output import print_json, say


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Stop the local stack. Submit an unfinished study again to go on."""
    from coord.local import stack

    was_running = stack.is_running()
    if was_running:
        hold = stack.Stack()
        hold.request("down")
        hold.close()
    say("The local stack has stopped." if was_running else "The local stack is not running.")
    if as_json:
        print_json({"stopped": was_running})
