from contextlib import closing
from dataclasses import replace

import click

from coord.cli.output import json_option, print_json, print_summary, say
from coord.errors import StudyFailed


@click.command()
@click.argument("file")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--detach", is_flag=True, help="Return at once, and let the study run on.")
@click.option("--keep-scratch", is_flag=True, help="Keep each job's folder, in COORD_HOME/scratch.")
@json_option
def command(
    file: str, overrides: tuple[str, ...], detach: bool, keep_scratch: bool, as_json: bool
) -> None:
    """Run a study and follow it.

    Run it again to attach, to resume, or to go on with a higher limit such as stop.seconds=600.
    """
    from coord import client
    from coord.resolve import resolve

    resolved = resolve(file, overrides)
    if keep_scratch:
        settings = resolved.settings.model_copy(update={"keep_scratch": True})
        resolved = replace(resolved, settings=settings)
        say("Jobs' folders stay in COORD_HOME/scratch, on the workers that run them.")
    for note in resolved.notes:
        say(note)
    study = client.start(resolved, detach)
    failure = None
    with closing(study), study.connected() as link:
        try:
            done = study.snapshot().counts()["done"]
            say(f"Study {study.signature}" + (f": {done} jobs are done already." if done else ""))
            if not detach:
                from coord.cli.progress import Progress

                with Progress() as progress:
                    study.follow(watch=progress)
        except StudyFailed as error:
            failure = error
        except KeyboardInterrupt:
            if link.stack:
                say("Interrupted. Run the same command to go on.")
            else:
                say(f"The study runs on. Stop it with `coord cancel {study.signature}`.")
            study.pause()
            raise
        info = study.info()
    (print_json if as_json else print_summary)(info)
    if failure:
        raise failure
    if info["state"] == "cancelled":
        raise SystemExit(1)
