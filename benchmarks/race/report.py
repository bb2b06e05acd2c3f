"""The race's results as Markdown."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks import future
from benchmarks.race import ENTRANTS, PEERS

Column = tuple[str, float]  # An entrant and its seconds.
MINUTE = 60
DUELS: list[tuple[Column, Column]] = [
    *((("coord", MINUTE), (other, MINUTE)) for other in ("released", *PEERS)),
    (("coord", 10), ("autogluon", MINUTE)),
    (("coord", 10), ("autogluon", 100)),
    *((("single", seconds), ("released", seconds)) for seconds in (MINUTE, 10)),
    *((("xgboost", seconds), ("optuna-xgboost", seconds)) for seconds in (MINUTE, 10)),
]


@dataclass(frozen=True)
class Run:
    table: str
    entrant: str
    seed: int
    seconds: float
    loss: float | None  # On test. None if it gave no model.
    notes: dict[str, Any]


# By column, then table, then seed.
Results = dict[Column, dict[str, dict[int, Run]]]


def read(path: Path) -> list[Run]:
    return [Run(**json.loads(line)) for line in path.read_text().splitlines()]


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def _caption(column: Column) -> str:
    return ENTRANTS[column[0]].caption + ("" if column[1] == MINUTE else f", {column[1]:g} s")


def _loss(runs: Iterable[Run]) -> float:
    return mean(run.loss or math.inf for run in runs)


def gains(results: Results, ours: Column, other: Column) -> dict[str, float]:
    """By table, over the seeds that both ran."""
    found = {}
    for table, own in results.get(ours, {}).items():
        theirs = results.get(other, {}).get(table, {})
        if seeds := own.keys() & theirs.keys():
            found[table] = 1 - _loss(map(own.get, seeds)) / _loss(map(theirs.get, seeds))
    return found


def losses(results: Results) -> str:
    columns = sorted(results, key=lambda column: (list(ENTRANTS).index(column[0]), -column[1]))
    rows: list[list[object]] = []
    for table in dict.fromkeys(table for column in columns for table in results[column]):
        each = (results[column].get(table) for column in columns)
        rows.append([table, *(f"{_loss(runs.values()):.5g}" if runs else "" for runs in each)])
    rows.append(["seeds", *(min(map(len, results[column].values())) for column in columns)])
    return markdown(["test loss", *map(_caption, columns)], rows)


def against_the_best(results: Results) -> dict[str, float]:
    """By table, the least of coord's gains over the peers, if several have run."""
    each = list(filter(None, (gains(results, ("coord", MINUTE), (p, MINUTE)) for p in PEERS)))
    if len(each) < 2:
        return {}
    tables = dict.fromkeys(table for found in each for table in found)
    return {table: min(found.get(table, math.inf) for found in each) for table in tables}


def duels(results: Results) -> str:
    named = [
        (_caption(ours), _caption(other), gains(results, ours, other)) for ours, other in DUELS
    ]
    named.append(("coord", "the best peer on each table", against_the_best(results)))
    rows = []
    for ours, other, each in named:
        if each:
            lost = [f"{table} {-gain:.1%}" for table, gain in each.items() if gain <= 0]
            won, gain = f"{len(each) - len(lost)} of {len(each)}", f"{median(each.values()):.1%}"
            rows.append([ours, other, won, gain, ", ".join(lost)])
    return markdown(["entrant", "against", "tables won", "median gain", "behind on"], rows)


def costs(results: Results) -> str:
    rows = []
    for column, tables in results.items():
        notes = [run.notes for runs in tables.values() for run in runs.values()]
        if all("bytes" in one for one in notes):
            walls = [one["wall_seconds"] for one in notes]
            speed = median(one["rows_a_second"] for one in notes)
            size = median(one["bytes"] for one in notes) / 1e6
            share = median(one.get("booster_share", 0) for one in notes)
            cells = [f"{median(walls):.1f}, {max(walls):.1f}", f"{speed:,.0f}"]
            cells += [f"{size:.1f}" if size else "", f"{share:.0%}" if share else ""]
            rows.append([_caption(column), *cells])
    header = ["entrant", "seconds: median, most", "rows a second", "MB", "slot time in training"]
    return markdown(header, rows)


def _with_expected(results: Results) -> list[Run]:
    """coord's runs of the longest time that it was given."""
    longest = max((seconds for entrant, seconds in results if entrant == "coord"), default=0)
    tables = results.get(("coord", longest), {}).values()
    return [run for seeds in tables for run in seeds.values() if run.notes.get("expected")]


def forecasts(results: Results) -> str:
    """The tables whose test rows are later or new."""
    rows = []
    for run in _with_expected(results):
        if run.table in future.SOURCES and run.loss:
            expected = run.notes["expected"]
            figures = (f"{expected[key]:.4g}" for key in ("value", "low", "high"))
            gap = f"{run.loss / expected['value'] - 1:+.0%}"
            rows.append(
                [run.table, run.seed, "{} ({} to {})".format(*figures), f"{run.loss:.4g}", gap]
            )
    return markdown(["table", "seed", "expected", "test loss", "gap"], rows) if rows else ""


def honesty(results: Results) -> str:
    """A gap is positive where the test loss is worse than expected."""
    runs = [run for run in _with_expected(results) if run.table not in future.SOURCES]
    if not runs:
        return ""
    gaps = [run.loss / run.notes["expected"]["value"] - 1 for run in runs]
    errors = [gap / run.notes["test_error"] for gap, run in zip(gaps, runs, strict=True)]
    held = sum(r.notes["expected"]["low"] <= r.loss <= r.notes["expected"]["high"] for r in runs)
    return (
        f"Test loss against `expected.value`: a median gap of {median(gaps):+.1%}, or "
        f"{median(map(abs, gaps)):.1%} without signs. The most flattered is "
        f"{runs[errors.index(max(errors))].table}, by {max(errors):.1f} standard errors of its "
        f"test loss. The interval holds the test loss in {held} of {len(runs)} runs.\n"
    )


def text(runs: list[Run]) -> str:
    results: Results = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        results[run.entrant, run.seconds][run.table][run.seed] = run
    return "\n".join(part(dict(results)) for part in (losses, duels, costs, forecasts, honesty))
