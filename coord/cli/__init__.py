"""The `coord` command. A command's module imports what is heavy only when it runs."""

import logging
import os
import sys
from importlib import import_module
from keyword import iskeyword

import click

from coord.errors import CoordError, InputError

INTERRUPTED_STATUS = 130  # As a shell reports Ctrl-C.

COMMANDS = (
    # Start a study.
    *("init", "check", "doctor", "submit", "refit", "run", "grid", "bench"),
    # Look at one, and use its model.
    *("status", "info", "trials", "best", "logs", "report", "predict", "evaluate", "package"),
    *("serve", "cancel", "clean", "export", "import"),
    # Run the services.
    *("workers", "up", "down", "coordinator", "worker", "launch", "flower", "dashboard"),
    *("quota", "reserve", "completion"),
)


def _be_verbose(context: click.Context, parameter: click.Parameter, is_on: bool) -> None:
    # The group and its command both have the option, and they share `meta`.
    is_done = "coord.verbose" in context.meta
    is_completing = context.resilient_parsing
    if not is_on or is_done or is_completing:
        return
    from coord.base import logs

    context.meta["coord.verbose"] = True
    os.environ[logs.VERBOSE] = "1"
    logs.configure()
    logging.getLogger("coord").debug("Python is %s, in %s.", sys.executable, os.getcwd())


_VERBOSE = click.Option(
    ["--verbose", "-v"],
    is_flag=True,
    is_eager=True,
    envvar="COORD_VERBOSE",
    expose_value=False,
    callback=_be_verbose,
    help="Say on stderr what is being done.",
)


class Commands(click.Group):
    """Imports a command's module only when that command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = import_module(f"coord.cli.commands.{module}").command
        command.name = cmd_name
        if _VERBOSE not in command.params:
            command.params.append(_VERBOSE)
        return command


@click.group(
    cls=Commands, params=[_VERBOSE], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="coord")
def group() -> None:
    """Turn a table into a model that is ready to ship, on a laptop or a fleet.

    STUDY is a signature, a unique prefix of one, a name, a study file or a study folder.
    """


def main() -> None:
    """Run a command, and turn any expected failure into a message and an exit status."""
    try:
        group.main(prog_name="coord", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(INTERRUPTED_STATUS)
    except CoordError as error:
        click.echo(str(error), err=True)
        sys.exit(error.exit_status)
    except ModuleNotFoundError as error:
        fix = "Run `make setup` in coord's clone, or install coord again."
        click.echo(f"This needs {error.name}, which is not installed. {fix}", err=True)
        sys.exit(InputError.exit_status)
    except MemoryError:
        click.echo("Memory ran out. Use fewer rows or columns, or a larger machine.", err=True)
        sys.exit(InputError.exit_status)
    except BrokenPipeError:
        os._exit(0)  # The reader has gone, and a normal exit would fail to flush.
