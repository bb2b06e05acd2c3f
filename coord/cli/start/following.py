"""Start a study, show its progress, and end with its summary."""

from contextlib import closing
from typing import TYPE_CHECKING

from coord.cli.output import print_summary, say
from coord.errors import StudyFailed

if TYPE_CHECKING:
    from coord.planning.resolve import Resolved


def run(
    resolved: "Resolved",
    as_json: bool,
    detach: bool = False,
    retry: bool = False,
    replace: bool = False,
    git_save: bool = False,
) -> None:
    from coord import client

    for note in resolved.notes:
        say(note)
    study = client.start(resolved, detach, retry, replace, git_save)
    failure = None
    with closing(study), study.connected() as link:
        try:
            done = study.snapshot().counts()["done"]
            say(f"Study {study.signature}" + (f": {done} jobs are done already." if done else ""))
            if not detach:
                from coord.cli.start.progress import Progress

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
        print_summary(info := study.overview(with_folder=True), as_json)
    if failure:
        raise failure
    if info.state == "cancelled":
        raise SystemExit(1)
