from typing import TYPE_CHECKING, Any

import click

from coord.cli.output import json_option, opened, print_json, print_table, study_argument, written

if TYPE_CHECKING:
    from coord.shipping.evaluating import Evaluation

MOST_SHOWN = 15
VERDICTS = {
    "as expected": "as expected",
    "better": "better than expected",
    "worse": "worse than expected",
    None: "none: train's own rows would score this well too",
}


@click.command()
@study_argument()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[data.KEY=VALUE]...")
@click.option("--allow-code", is_flag=True, help="Run the study's own metric and preprocessor.")
@json_option
def command(study: str, file: str, overrides: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Score a study's model on new rows, and name the columns that have drifted.

    Rows that it was trained on do not count. A table with no labels gets only the drift.
    """
    with opened(study) as found:
        result = found.evaluation(file, flags["allow_code"], written(overrides))
    if as_json:
        print_json(result.model_dump())
    else:
        print_table(None, [*_about_score(result), *_about_drift(result)])


def _about_score(result: "Evaluation") -> list[tuple[str, Any]]:
    seen = result.rows_in_train
    if not result.rows and seen:
        return [("score", f"none: all {seen:,} labelled rows are in the model's training data")]
    if not result.rows:
        return [("score", "none: the table has no labels")]
    value = "not defined" if result.value is None else f"{result.value:.4g}"
    rows: list[tuple[str, Any]] = [("score", f"{result.metric} {value} on {result.rows:,} rows")]
    if seen:
        rows.append(("left out", f"{seen:,} rows that are in the model's training data"))
    elif seen is None:
        rows.append(("left out", "none, though some may be train's: the store lacks its rows"))
    if result.value is not None and result.constant is not None:
        is_higher = result.value > result.constant
        wins = result.value != result.constant and is_higher == (result.direction == "max")
        how = "beats" if wins else "does not beat"
        rows.append(("constant", f"{result.constant:.4g} on the same rows. The model {how} it"))
    if result.expected and result.allowed:
        low, high = result.allowed
        allowed = f"90% for rows as many and as hard: {low:.4g} to {high:.4g}"
        rows.append(("expected", f"{result.expected.value:.4g} ({allowed})"))
        rows.append(("verdict", VERDICTS[result.verdict]))
    return [*rows, ("metrics", result.metrics)]


def _about_drift(result: "Evaluation") -> list[tuple[str, Any]]:
    rows: list[tuple[str, Any]] = []
    if not result.drifted:
        return [("drifted", "unknown" if result.drifted is None else "none")]
    for place, one in enumerate(result.drifted[:MOST_SHOWN]):
        text = f"{one.column}: stability index {one.stability_index:.2f}"
        if abs(one.missing_now - one.missing_in_train) > 0.05:
            text += f"; missing or unseen in {one.missing_now:.0%}, from {one.missing_in_train:.0%}"
        rows.append(("" if place else "drifted", text))
    more = len(result.drifted) - MOST_SHOWN
    if more > 0:
        rows.append(("", f"and {more} more, which --json lists"))
    return rows
