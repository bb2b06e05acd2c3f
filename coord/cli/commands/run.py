from pathlib import Path
from typing import Any

import click

from coord.cli import activity
from coord.cli.output import json_option, opened, print_summary, say
from coord.cli.sources import allow_code_option, from_option, split_arguments
from coord.errors import InputError, StudyFailed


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
def command(arguments: tuple[str, ...], source: str | None, out: Path | None, **flags: Any) -> None:
    """Train one configuration in the foreground, with no queue.

    KEY is a key of the study, such as search.seed, or a parameter, such as num_leaves.
    """
    from coord.client import derive, finding, foreground
    from coord.client.offline import FolderStudy
    from coord.data import dataset
    from coord.planning.resolve import Loader
    from coord.schema import specfile

    budget, actors, as_json = flags["budget"], flags["actors"], flags["as_json"]
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is not an empty folder. Name a new one.")
    file, overrides = split_arguments(arguments, source)
    keys, values = foreground.split(overrides)
    keys += [f"resources.actors={actors}"] if actors else []
    study, origin, copied = specfile.load(file, keys) if file else None, None, None
    load: Loader = dataset.load
    if source:
        name, trial = finding.split_trial(source)
        with opened(name) as found:
            state = found.snapshot()
            origin = foreground.Origin(state.plan, finding.job_of(state, trial))
            if not study:
                study, load = derive.study_file(found, keys, flags["allow_code"])
                copied = state
        if any(key.startswith("search.max_budget=") for key in keys):
            budget = budget or study.spec.search.max_budget
    assert study
    with activity.shown():
        resolved, job = foreground.prepare(study, values, origin, budget, load)
    for note in resolved.notes:
        say(note)
    if copied:
        resolved = derive.with_code_of(copied, resolved)
    folder = foreground.run(resolved, job, out, flags["debugger"], as_json)
    info = FolderStudy(folder).overview()
    print_summary(info, as_json)
    if info.state == "failed":
        raise StudyFailed(f"The run failed: {info.reason}")
