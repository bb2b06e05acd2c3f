"""The race's results as Markdown."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

from benchmarks import future
from benchmarks.race import ENTRANTS, PEERS

MINUTE = 60


class Column(NamedTuple):
    entrant: str
    seconds: float = MINUTE

    @property
    def caption(self) -> str:
        caption = ENTRANTS[self.entrant].caption
        if self.seconds == MINUTE:
            return caption
        return f"{caption}, {self.seconds:g} s"


DUELS = [
    *((Column("coord"), Column(rival)) for rival in ("released", *PEERS)),
    (Column("coord", 10), Column("released", 10)),
    (Column("coord", 10), Column("autogluon")),
    (Column("coord", 10), Column("autogluon", 100)),
    (Column("single"), Column("released")),
    (Column("single", 10), Column("released", 10)),
    (Column("xgboost"), Column("optuna-xgboost")),
    (Column("xgboost", 10), Column("optuna-xgboost", 10)),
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


def _mean_loss(runs: Iterable[Run]) -> float:
    return mean(run.loss or math.inf for run in runs)


def _runs_of(results: Results, column: Column) -> list[Run]:
    return [run for by_seed in results.get(column, {}).values() for run in by_seed.values()]


def gains(results: Results, ours: Column, rival: Column) -> dict[str, float]:
    """Return how much lower our loss is on each table, over the seeds that both ran."""
    by_table = {}
    for table, our_runs in results.get(ours, {}).items():
        rival_runs = results.get(rival, {}).get(table, {})
        seeds = our_runs.keys() & rival_runs.keys()
        if seeds:
            our_loss = _mean_loss(our_runs[seed] for seed in seeds)
            rival_loss = _mean_loss(rival_runs[seed] for seed in seeds)
            by_table[table] = 1 - our_loss / rival_loss
    return by_table


def gains_over_the_best(results: Results) -> dict[str, float]:
    """Return the least of coord's gains over the peers on each table, if several have run."""
    by_peer = [gains(results, Column("coord"), Column(peer)) for peer in PEERS]
    by_peer = [by_table for by_table in by_peer if by_table]
    if len(by_peer) < 2:
        return {}
    least: dict[str, float] = {}
    for by_table in by_peer:
        for table, gain in by_table.items():
            least[table] = min(gain, least.get(table, math.inf))
    return least


def losses(results: Results) -> str:
    order = list(ENTRANTS)
    columns = sorted(results, key=lambda column: (order.index(column.entrant), -column.seconds))
    rows: list[list[object]] = []
    for table in dict.fromkeys(table for column in columns for table in results[column]):
        row: list[object] = [table]
        for column in columns:
            by_seed = results[column].get(table)
            row.append(f"{_mean_loss(by_seed.values()):.5g}" if by_seed else "")
        rows.append(row)
    fewest_seeds = [min(map(len, results[column].values())) for column in columns]
    rows.append(["seeds", *fewest_seeds])
    return markdown(["test loss", *(column.caption for column in columns)], rows)


def duels(results: Results) -> str:
    named = [(ours.caption, rival.caption, gains(results, ours, rival)) for ours, rival in DUELS]
    named.append(("coord", "the best peer on each table", gains_over_the_best(results)))
    rows = []
    for ours, rival, by_table in named:
        if not by_table:
            continue
        lost = [f"{table} {-gain:.1%}" for table, gain in by_table.items() if gain <= 0]
        won = f"{len(by_table) - len(lost)} of {len(by_table)}"
        rows.append([ours, rival, won, f"{median(by_table.values()):.1%}", ", ".join(lost)])
    return markdown(["entrant", "against", "tables won", "median gain", "behind on"], rows)


def costs(results: Results) -> str:
    rows = []
    for column in results:
        runs = _runs_of(results, column)
        if not all("bytes" in run.notes for run in runs):
            continue
        seconds = [run.notes["wall_seconds"] for run in runs]
        speed = median(run.notes["rows_a_second"] for run in runs)
        megabytes = median(run.notes["bytes"] for run in runs) / 1e6
        share = median(run.notes.get("booster_share", 0) for run in runs)
        rows.append(
            [
                column.caption,
                f"{median(seconds):.1f}, {max(seconds):.1f}",
                f"{speed:,.0f}",
                f"{megabytes:.1f}" if megabytes else "",
                f"{share:.0%}" if share else "",
            ]
        )
    header = ["entrant", "seconds: median, most", "rows a second", "MB", "slot time in training"]
    return markdown(header, rows)


def _runs_with_expected_score(results: Results) -> list[Run]:
    """Return coord's runs of the longest time that it was given."""
    longest = max((column.seconds for column in results if column.entrant == "coord"), default=0)
    return [run for run in _runs_of(results, Column("coord", longest)) if run.notes.get("expected")]


def _gap(run: Run) -> float:
    """Return how much worse the test loss is than expected, as a share."""
    return run.loss / run.notes["expected"]["value"] - 1


def _is_in_interval(run: Run) -> bool:
    expected = run.notes["expected"]
    return expected["low"] <= run.loss <= expected["high"]


def forecasts(results: Results) -> str:
    """Compare the expected and the test loss on the tables whose test rows are later or new."""
    rows = []
    for run in _runs_with_expected_score(results):
        if run.table in future.SOURCES and run.loss:
            expected = "{value:.4g} ({low:.4g} to {high:.4g})".format_map(run.notes["expected"])
            rows.append([run.table, run.seed, expected, f"{run.loss:.4g}", f"{_gap(run):+.0%}"])
    if not rows:
        return ""
    return markdown(["table", "seed", "expected", "test loss", "gap"], rows)


def honesty(results: Results) -> str:
    """Compare the expected and the test loss on the tables whose test rows are like train's."""
    runs = [run for run in _runs_with_expected_score(results) if run.table not in future.SOURCES]
    if not runs:
        return ""

    def standard_errors(run: Run) -> float:
        return _gap(run) / run.notes["test_error"]

    gaps = [_gap(run) for run in runs]
    worst = max(runs, key=standard_errors)
    held = sum(map(_is_in_interval, runs))
    return (
        f"Test loss against `expected.value`: a median gap of {median(gaps):+.1%}, or "
        f"{median(map(abs, gaps)):.1%} without signs. The most flattered is "
        f"{worst.table}, by {standard_errors(worst):.1f} standard errors of its "
        f"test loss. The interval holds the test loss in {held} of {len(runs)} runs.\n"
    )


def text(runs: list[Run]) -> str:
    results: Results = {}
    for run in runs:
        by_table = results.setdefault(Column(run.entrant, run.seconds), {})
        by_table.setdefault(run.table, {})[run.seed] = run
    return "\n".join(part(results) for part in (losses, duels, costs, forecasts, honesty))
