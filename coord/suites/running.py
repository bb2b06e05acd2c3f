"""Run a suite's experiments one after another, so that each has the machine to itself."""

import logging
import os
import shutil
from collections.abc import Callable, Mapping
from typing import Any

from coord.errors import redacted
from coord.local.link import Link
from coord.suites import artifacts, experiment, suitefile
from coord.suites.results import Outcome, Run

log = logging.getLogger(__name__)


def bench(
    suite: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    export: str | None = None,
    replace: bool = False,
    tell: Callable[[str], None] = log.info,
) -> Run:
    """Run a suite's experiments in turn. One that fails is in the result, with its error.

    Args:
        suite: The path of a suite file, or a dict with its keys.
        out: An empty folder for the artifacts. By default a new one under the suite's `out`.
        export: A folder or an fsspec URL to copy them to.
        replace: Search again where a study has finished before.
        tell: It gets a line before and after each experiment.

    Example:
        >>> coord.bench({"experiments": [{"dataset": "sklearn:wine"}]}).table()
    """
    loaded = suitefile.load(suite)
    folder = artifacts.new_folder(loaded, out)
    target = artifacts.export_target(loaded, export, folder)
    run = Run(name=loaded.name, folder=str(folder))
    export_error = None
    with Link() as link:  # It keeps the local stack warm from one experiment to the next.
        _warm_up(link)
        for place, planned in enumerate(loaded.experiments, 1):
            tell(f"[{place}/{len(loaded.experiments)}] {planned.name}")
            outcome = experiment.run(loaded, planned, folder / planned.name, link, replace)
            tell(_describe(outcome))
            outcomes = [*run.experiments, outcome]
            run = run.model_copy(update={"experiments": outcomes, "export_error": export_error})
            artifacts.save_results(folder, run, outcome)
            if target:  # After each, so that an interrupted suite has exported what it has.
                problem = artifacts.export(folder, target, [planned.name])
                export_error = export_error or problem
    if not target:
        return run
    if export_error:
        export_error = artifacts.export(folder, target, [done.name for done in run.experiments])
    run = run.model_copy(update={"export_error": export_error})
    if export_error or not target.clean:
        return run
    shutil.rmtree(folder)
    return run.model_copy(update={"folder": redacted(f"{target.to.rstrip('/')}/{folder.name}")})


def _warm_up(link: Link) -> None:
    """Start the local stack now, so that the first experiment's search is not charged with it."""
    if link.stack:
        link.stack.request("serve")
        link.wait_until_served()


def _describe(outcome: Outcome) -> str:
    if outcome.error:
        return f"{outcome.name}: {outcome.error}"
    return f"{outcome.name}: {outcome.metric} {outcome.value:.6g}"
