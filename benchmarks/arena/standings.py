"""Elo and wins against TabArena's published entries, as Markdown."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.race.report import markdown

RIVAL = "AutoGluon 1.4 (best, 4h)"
ANCHOR, ANCHOR_ELO = "RF (default)", 1000
# An entry whose name has one of these uses pretrained weights.
PRETRAINED = (
    "AutoGluon 1.5 (extreme",
    "BETA",
    "ILTM",
    "LIMIX",
    "MITRA",
    "ORION",
    "SAP-RPT",
    "TABDPT",
    "TABFLEX",
    "TABICL",
    "TABPFN",
    "TABSTAR",
)
ITERATIONS = 2000
PRIOR_WINS = 0.01  # For each pair, so that an entry that wins or loses everything has a rating.


@dataclass(frozen=True)
class Run:
    table: str
    seconds: float
    error: float  # On the test set: 1 - AUC, log loss or RMSE.
    expected: float  # What coord said that it would be.
    trials: int
    weights: dict[str, float]  # By the kind of member.
    noise: float | None = None  # The standard error of `error`, where it was measured.
    tenfold_gain: float | None = None  # What coord said that ten times the time would gain.


def read(path: Path) -> list[Run]:
    return [Run(**json.loads(line)) for line in path.read_text().splitlines()]


def published(path: Path) -> pd.DataFrame:
    """Return the errors, with a row for each table and a column for each entry."""
    return pd.read_csv(path).pivot(index="table", columns="method", values="error")


def elo(errors: pd.DataFrame) -> pd.Series:
    """Fit Bradley and Terry's model to the wins by table, with Zermelo's iteration."""
    own, other = errors.to_numpy()[:, :, None], errors.to_numpy()[:, None, :]
    wins = (own < other).sum(axis=0) + (own == other).sum(axis=0) / 2 + PRIOR_WINS
    np.fill_diagonal(wins, 0)
    games = wins + wins.T
    strength = np.ones(len(wins))
    for _ in range(ITERATIONS):
        strength = wins.sum(axis=1) / (games / (strength[:, None] + strength)).sum(axis=1)
    ratings = pd.Series(400 * np.log10(strength), errors.columns)
    return (ratings - ratings[ANCHOR] + ANCHOR_ELO).sort_values(ascending=False)


def is_pretrained(entry: str) -> bool:
    return any(word in entry for word in PRETRAINED)


def _standing(runs: list[Run], entries: pd.DataFrame) -> list[object]:
    """Rate one time limit among the published entries, on the tables that it has run."""
    ours = pd.Series({run.table: run.error for run in runs})
    errors = entries.loc[ours.index].assign(coord=ours)
    ratings = elo(errors)
    others = ratings.drop("coord")
    untrained = others[[not is_pretrained(entry) for entry in others.index]]
    gains = 1 - ours / errors[RIVAL]
    return [
        f"{runs[0].seconds:g}",
        f"{ratings['coord']:.0f}",
        f"{1 + (others > ratings['coord']).sum()} of {len(ratings)}",
        f"{untrained.iloc[0]:.0f}, {untrained.index[0]}",
        f"{others.iloc[0]:.0f}, {others.index[0]}",
        f"{(gains > 0).sum()} of {len(gains)}",
        f"{gains.median():+.2%}",
        f"{median(abs(run.expected / run.error - 1) for run in runs):.1%}",
    ]


def more_time(shorter: list[Run], longer: list[Run]) -> str:
    """Compare two time limits on the tables that have run with both."""
    later = {run.table: run for run in longer}
    rows, better, worse = [], 0, 0
    for old in sorted(shorter, key=lambda run: run.table.lower()):
        new = later.get(old.table)
        if not new:
            continue
        gain = 1 - new.error / old.error
        noise = old.noise / old.error if old.noise else None
        if gain > 0:
            better += 1
        elif -gain > (noise or 0):
            worse += 1
        rows.append([old.table, f"{gain:+.1%}", _share(old.tenfold_gain), _share(noise)])
    return (
        f"{longer[0].seconds:g} s beat {shorter[0].seconds:g} s on {better} of {len(rows)} tables, "
        f"and are worse by more than the test set's noise on {worse}.\n\n"
        + markdown(["table", "gain", "outlook", "noise"], rows)
    )


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def text(runs: list[Run], entries: pd.DataFrame) -> str:
    limits = sorted({run.seconds for run in runs})
    by_limit = [[run for run in runs if run.seconds == seconds] for seconds in limits]
    header = [
        "seconds",
        "Elo",
        "place",
        "best without pretrained weights",
        "best of all",
        "tables won against AutoGluon 1.4",
        "median gain",
        "median gap of `expected`",
    ]
    summary = markdown(header, (_standing(own, entries) for own in by_limit))

    errors = {(run.table, run.seconds): run.error for run in runs}
    rows = []
    for table in sorted({run.table for run in runs}, key=str.lower):
        rival = entries.loc[table, RIVAL]
        ours = [errors.get((table, seconds)) for seconds in limits]
        cells = [f"{error:.5g} ({1 - error / rival:+.1%})" if error else "" for error in ours]
        rows.append([table, f"{rival:.5g}", *cells])
    captions = [f"coord, {seconds:g} s (gain)" for seconds in limits]
    by_table = markdown(["table", RIVAL, *captions], rows)
    steps = [more_time(shorter, longer) for shorter, longer in pairwise(by_limit)]
    return "\n".join([summary, by_table, *steps])
