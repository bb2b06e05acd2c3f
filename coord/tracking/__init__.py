"""Mirror a study's journal into trackers. They only read, so none can harm a study.

A new tracker is a module here with a class `Tracker`, and a key in `spec.Track`.
"""

from typing import Any, Protocol

Row = dict[str, Any]


class Tracker(Protocol):
    """Each submit tells it the study from the start, so it must skip what it already has."""

    def on_start(self, info: Row) -> None:
        """`info` is what `coord info --json` gives, with `submitted`, the first submit's time."""

    def on_job(self, row: Row) -> None:
        """`row` is a row of `coord trials --json` that is done or failed."""

    def on_end(self, info: Row) -> None:
        """The study has ended, or is no longer followed."""


def run_key(info: Row) -> str:
    """Return what names a study's run. A replaced study has the same signature, and another key."""
    return f"{info['study']}-{round(info['submitted'] * 1000)}"


def flat(metrics: dict[str, dict[str, float]] | None) -> dict[str, float]:
    """Return the scores of all sets, under names such as "valid/auc"."""
    named = {}
    for set_name, scores in (metrics or {}).items():
        for metric, value in scores.items():
            named[f"{set_name}/{metric}"] = value
    return named
