from pathlib import Path
from typing import TYPE_CHECKING

import click

from coord.cli import activity
from coord.cli.arguments import json_option, opened
from coord.cli.output import print_summary, say
from coord.cli.sources import allow_code_option, from_option, split_arguments
from coord.errors import InputError, StudyFailed

if TYPE_CHECKING:
    from coord.planning.resolve import Resolved
    from coord.schema import Config, TrialJob


@click.command()
@click.argument("arguments", nargs=-1, type=click.Path(), metavar="[FILE] [KEY=VALUE]...")
@from_option("Take that trial's configuration, or the study's best. With no FILE, its data too.")
@allow_code_option
@click.option(
    "--budget", type=click.IntRange(1, 2**31 - 1), help="By default the trial's, or the top."
)
@click.option("--actors", type=click.IntRange(1, 256), help="Share the rows among Ray actors here.")
@click.option(
    "--pdb", "--debug", "debugger", is_flag=True, help="Start in pdb, and return on errors."
)
@click.option("--out", type=click.Path(path_type=Path), help="A new folder for the model.")
@json_option
def command(
    arguments: tuple[str, ...],
    source: str | None,
    allow_code: bool,
    budget: int | None,
    actors: int | None,
    debugger: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    """Train one configuration in the foreground, with no queue.

    KEY is a key of the study, such as search.seed, or a parameter, such as num_leaves.
    """
    from coord.client import foreground
    from coord.client.offline import FolderStudy
    from coord.schema import specfile

    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is not an empty folder. Name a new one.")
    file, overrides = split_arguments(arguments, source)
    keys, values = foreground.split(overrides)
    if actors:
        keys.append(f"resources.actors={actors}")
    if source:
        resolved, job = _from_trial(source, file, keys, values, budget, allow_code)
    else:
        study = specfile.load(str(file), keys)
        with activity.shown():
            resolved, job = foreground.prepare(study, values, None, budget)
    for note in resolved.notes:
        say(note)
    folder = foreground.run(resolved, job, out, debugger, as_json)
    summary = FolderStudy(folder).overview()
    print_summary(summary, as_json)
    if summary.state == "failed":
        raise StudyFailed(f"The run failed: {summary.reason}")


def _from_trial(
    source: str,
    file: str | None,
    keys: list[str],
    values: "Config",
    budget: int | None,
    allow_code: bool,
) -> "tuple[Resolved, TrialJob]":
    """Prepare a job from another study's trial, and with no file from that study's keys too."""
    from coord.client import derive, foreground, loading, naming
    from coord.planning.resolve import Loader
    from coord.schema import specfile

    study = specfile.load(file, keys) if file else None
    load: Loader = loading.load_here
    name, trial = naming.split_trial(source)
    with opened(name) as earlier:
        state = earlier.snapshot()
        origin = foreground.Origin(state.plan, naming.job_of(state, trial))
        if not study:
            study, load = derive.study_file(earlier, keys, allow_code)
    if not budget and any(key.startswith("search.max_budget=") for key in keys):
        budget = study.spec.search.max_budget  # It overrules the trial's own.
    with activity.shown():
        resolved, job = foreground.prepare(study, values, origin, budget, load)
    if not file:
        resolved = derive.with_code_of(state, resolved)
    return resolved, job
