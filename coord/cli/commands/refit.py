from typing import TYPE_CHECKING

import click

from coord.cli import activity, following
from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.sources import allow_code_option

if TYPE_CHECKING:
    from coord.client import Study
    from coord.client.comparing import Comparison


@click.command()
@study_argument()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@allow_code_option
@json_option
def command(
    study: str, file: str, overrides: tuple[str, ...], allow_code: bool, as_json: bool
) -> None:
    """Train a study's members on a new table, with no search.

    That is a new study with the old model's columns, which takes over the name unless you give
    name=NEW. Both models are then scored on rows that neither has learnt from.
    """
    with activity.shown(), opened(study) as old:
        from coord.client import comparing, refitting

        resolved = refitting.resolve(old, file, overrides, allow_code)

    def compared(new: "Study") -> following.Addition:
        comparison = comparing.compare(old, new, allow_code)
        rows = _rows(comparison, resolved.plan.metric)
        return following.Addition({"comparison": comparison.model_dump()}, rows)

    following.run(resolved, as_json=as_json, add=compared)


def _rows(comparison: "Comparison", metric: str) -> list[tuple[str, str]]:
    if not comparison.difference:
        reason = f"study {comparison.old_study} is not compared. {comparison.reason}"
        return [("old model", reason)]
    low, high = comparison.difference
    if comparison.better == "neither":
        verdict = "neither is surely better"
    else:
        verdict = f"the {comparison.better} model is better"
    return [
        ("compared on", f"{comparison.rows:,} rows that neither model has seen"),
        ("old model", f"{metric} {comparison.old:.4g} (study {comparison.old_study})"),
        ("new model", f"{metric} {comparison.new:.4g}"),
        ("verdict", f"{verdict} (new less old, at 90%: {low:.3g} to {high:.3g})"),
    ]
