"""The `coord` command. A command's module imports what is heavy only when it runs."""

import os
import sys
from importlib import import_module

import click

from coord.errors import CoordError

COMMANDS = (
    *("init", "check", "doctor", "submit", "status", "info", "trials", "best", "predict"),
    *("cancel", "workers", "up", "down", "coordinator", "worker", "flower"),
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"coord.cli.{cmd_name}").command
        command.name = cmd_name
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="coord")
def group() -> None:
    """Tune XGBoost and LightGBM models, on a laptop or a fleet.

    STUDY is a signature, a unique prefix of one, a name or a study file.
    """


def main() -> None:
    try:
        group.main(prog_name="coord", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except CoordError as error:
        click.echo(str(error), err=True)
        sys.exit(error.exit_status)
    except BrokenPipeError:
        os._exit(0)
