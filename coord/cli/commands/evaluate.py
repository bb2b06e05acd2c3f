"""`coord evaluate`: score a study's model on new rows."""

from typing import TYPE_CHECKING, Any

import click

from coord.cli.arguments import json_option, opened, study_argument, written
from coord.cli.output import print_json, print_table

if TYPE_CHECKING:
    from coord.shipping.evaluating import Drifted, Evaluation

MOST_SHOWN = 15
NOTABLE_GAPS = 0.05  # A change in a column's share of missing cells that is worth a mention.
VERDICTS = {
    "as expected": "as expected",
    "better": "better than expected",
    "worse": "worse than expected",
    None: "none: train's own rows would score this well too",
}

Line = tuple[str, Any]


@click.command()
@study_argument()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[data.KEY=VALUE]...")
@click.option("--allow-code", is_flag=True, help="Run the study's own metric and preprocessor.")
@json_option
def command(
    study: str, file: str, overrides: tuple[str, ...], allow_code: bool, as_json: bool
) -> None:
    """Score a study's model on new rows, and name the columns that have drifted.

    Rows that it was trained on do not count. A table with no labels gets only the drift.
    """
    with opened(study) as handle:
        result = handle.evaluation(file, allow_code, written(overrides))
    if as_json:
        print_json(result.model_dump())
    else:
        print_table(None, [*_score_lines(result), *_drift_lines(result.drifted)])


def _score_lines(result: "Evaluation") -> list[Line]:
    seen = result.rows_in_train
    if not result.rows and seen:
        return [("score", f"none: all {seen:,} labelled rows are in the model's training data")]
    if not result.rows:
        return [("score", "none: the table has no labels")]
    value = "not defined" if result.value is None else f"{result.value:.4g}"
    lines: list[Line] = [("score", f"{result.metric} {value} on {result.rows:,} rows")]
    if seen:
        lines.append(("left out", f"{seen:,} rows that are in the model's training data"))
    elif seen is None:
        lines.append(("left out", "none, though some may be train's: the store lacks its rows"))
    if result.value is not None and result.constant is not None:
        if result.direction == "max":
            wins = result.value > result.constant
        else:
            wins = result.value < result.constant
        verb = "beats" if wins else "does not beat"
        lines.append(("constant", f"{result.constant:.4g} on the same rows. The model {verb} it"))
    if result.expected and result.allowed:
        low, high = result.allowed
        allowed = f"90% for rows as many and as hard: {low:.4g} to {high:.4g}"
        lines.append(("expected", f"{result.expected.value:.4g} ({allowed})"))
        lines.append(("verdict", VERDICTS[result.verdict]))
    return [*lines, ("metrics", result.metrics)]


def _drift_lines(drifted: list["Drifted"] | None) -> list[Line]:
    if drifted is None:
        return [("drifted", "unknown")]
    if not drifted:
        return [("drifted", "none")]
    first, *others = [_described(column) for column in drifted[:MOST_SHOWN]]
    if len(drifted) > MOST_SHOWN:
        others.append(f"and {len(drifted) - MOST_SHOWN} more, which --json lists")
    return [("drifted", first), *(("", text) for text in others)]


def _described(drift: "Drifted") -> str:
    text = f"{drift.column}: stability index {drift.stability_index:.2f}"
    if abs(drift.missing_now - drift.missing_in_train) > NOTABLE_GAPS:
        text += f"; missing or unseen in {drift.missing_now:.0%}, from {drift.missing_in_train:.0%}"
    return text
