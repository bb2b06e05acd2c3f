from typing import TYPE_CHECKING, Any

import click

from coord.cli.output import json_option, opened, print_json, print_table, study_argument, written

if TYPE_CHECKING:
    from coord.shipping.evaluating import Evaluation

MOST_SHOWN = 15


@click.command()
@study_argument()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[data.KEY=VALUE]...")
@click.option("--allow-code", is_flag=True, help="Run the study's own metric and preprocessor.")
@json_option
def command(study: str, file: str, overrides: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Score a study's model on labelled rows, and name the columns that have drifted."""
    with opened(study) as found:
        result = found.evaluation(file, flags["allow_code"], written(overrides))
    if as_json:
        print_json(result.model_dump())
    else:
        print_table(None, _rows(result))


def _rows(result: "Evaluation") -> list[tuple[str, Any]]:
    value = "not defined" if result.value is None else f"{result.value:.4g}"
    rows: list[tuple[str, Any]] = [("score", f"{result.metric} {value} on {result.rows:,} rows")]
    if result.expected and result.allowed:
        low, high = result.allowed
        rows.append(
            (
                "expected",
                f"{result.expected.value:.4g} (90% for so many rows: {low:.4g} to {high:.4g})",
            )
        )
        is_usual = result.verdict == "as expected"
        rows.append(("verdict", result.verdict if is_usual else f"{result.verdict} than expected"))
    rows.append(("metrics", result.metrics))
    if not result.drifted:
        return [*rows, ("drifted", "unknown: train is gone" if result.drifted is None else "none")]
    for place, one in enumerate(result.drifted[:MOST_SHOWN]):
        text = f"{one.column}: stability index {one.stability_index:.2f}"
        if abs(one.missing_now - one.missing_in_train) > 0.05:
            text += f"; missing or unseen in {one.missing_now:.0%}, from {one.missing_in_train:.0%}"
        rows.append(("" if place else "drifted", text))
    more = len(result.drifted) - MOST_SHOWN
    return rows + [("", f"and {more} more, which --json lists")] * (more > 0)
