"""Start a study, show its progress, and end with its summary."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from coord.base import progress
from coord.cli import activity
from coord.cli.output import next_command, print_json, print_summary, print_table, say
from coord.errors import StudyFailed

if TYPE_CHECKING:
    from coord.client import Study
    from coord.planning.resolve import Resolved


@dataclass(frozen=True)
class Addition:
    """What a command adds to the summary: as keys of its JSON, and as rows of its text."""

    keys: dict[str, Any]
    rows: list[tuple[str, str]]


def run(
    resolved: "Resolved",
    as_json: bool,
    detach: bool = False,
    retry: bool = False,
    replace: bool = False,
    git_save: bool = False,
    when_held: Callable[[], None] = lambda: None,
    add: "Callable[[Study], Addition] | None" = None,
) -> None:
    """Run the study to its end, and print its summary with anything that `add` gives.

    It calls `when_held` once the study has a hold of its own on the local stack.
    """
    from coord import client
    from coord.cli.progress import Progress
    from coord.schema.spec import NAMED_SETS

    with activity.shown("Starting"):
        study = client.start(resolved, detach, retry, replace, git_save, tell=say)
        failure = None
        with closing(study), study.connected() as link:
            when_held()
            try:
                done = study.snapshot().counts()["done"]
                say(f"Study {study.signature}" + f": {done} jobs are done already." * bool(done))
                if not detach:
                    with Progress() as watch:
                        study.follow(watch=watch)
            except StudyFailed as error:
                failure = error
            except KeyboardInterrupt:
                if link.stack:
                    say("Interrupted. Run the same command to go on.")
                else:
                    say(f"The study runs on. Stop it with `coord cancel {study.signature}`.")
                with progress.step("Pausing"):
                    study.pause()
                raise
            with progress.step("Finishing"):
                info = study.overview(with_folder=True)
                addition = add(study) if add and info.state == "finished" else None
                study.close()
        activity.end()
    train = resolved.settings.sources.get("train", "")
    table = train if train.startswith(NAMED_SETS) else "new.csv"  # A demo has no other rows.
    if addition and as_json:
        print_json(info.model_dump() | addition.keys)
    else:
        print_summary(info, as_json, then=next_command(info, table))
    if addition and not as_json:
        click.echo()
        print_table(None, addition.rows)
    if failure:
        raise failure
    if info.state == "cancelled":
        raise SystemExit(1)
