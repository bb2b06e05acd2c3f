"""Start a study, show its progress, and end with its summary."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from coord.base import progress
from coord.cli import activity, summary
from coord.cli.output import print_json, print_summary, print_table, say, typed
from coord.errors import StudyFailed

if TYPE_CHECKING:
    from coord.client import Study
    from coord.planning.resolve import Resolved
    from coord.state.views import Summary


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

    with activity.shown("Starting"):
        study = client.start(resolved, detach, retry, replace, git_save, tell=say)
        failure = None
        with closing(study), study.connected() as link:
            when_held()
            try:
                _announce(study)
                if not detach:
                    _follow(study)
            except StudyFailed as error:
                failure = error
            except KeyboardInterrupt:
                _pause(study, is_local=bool(link.stack))
                raise
            with progress.step("Finishing"):
                info = study.overview(with_folder=True)
                addition = add(study) if add and info.state == "finished" else None
                study.close()
        activity.end()
    _print_result(info, addition, as_json, _next_command(info, resolved))
    if failure:
        raise failure
    if info.state == "cancelled":
        raise SystemExit(1)


def _announce(study: "Study") -> None:
    done = study.snapshot().counts()["done"]
    if done:
        say(f"Study {study.signature}: {done} jobs are done already.")
    else:
        say(f"Study {study.signature}")


def _follow(study: "Study") -> None:
    from coord.cli.progress import Progress

    with progress.step("Starting") as step:
        study.follow(watch=Progress(step).update)


def _pause(study: "Study", is_local: bool) -> None:
    if is_local:
        say("Interrupted. Run the same command to go on.")
    else:
        say(f"The study runs on. Stop it with `coord cancel {study.signature}`.")
    with progress.step("Pausing"):
        study.pause()


def _print_result(info: "Summary", addition: Addition | None, as_json: bool, then: str) -> None:
    if not addition:
        print_summary(info, as_json, then=then)
    elif as_json:
        print_json(info.model_dump() | addition.keys)
    else:
        print_summary(info, then=then)
        click.echo()
        print_table(None, addition.rows)


def _next_command(info: "Summary", resolved: "Resolved") -> str:
    """Return the command that the user is likely to want next."""
    from coord.schema.spec import NAMED_SETS

    if not summary.has_ended(info):
        return typed("logs", info.study, "--follow")
    if not info.best or info.state == "failed":
        return typed("logs", info.study)
    if not info.task:
        return typed("report", info.study)
    train = resolved.settings.sources.get("train", "")
    table = train if train.startswith(NAMED_SETS) else "new.csv"  # A demo has no other rows.
    return typed("predict", info.study, table, "--out", "predictions.csv")
