"""The race's results as Markdown tables."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import Any

from scipy.stats import rankdata

from benchmarks.race import PEERS, TUNERS

REACHED = 1.002
BEHIND = 1.01


@dataclass(frozen=True)
class Run:
    table: str
    kept_out: bool
    tuner: str
    seed: int
    seconds: float
    curve: list[list[float]]  # Seconds, valid loss and test loss of each leader.
    notes: dict[str, Any]

    @property
    def final(self) -> float:
        return self.curve[-1][2] if self.curve else math.inf

    def reaches(self, loss: float) -> float:
        """When its leader first had this test loss. Infinite if none ever did."""
        return next((at for at, _, test in self.curve if test <= loss * REACHED), math.inf)

    def holds(self, loss: float) -> float:
        """From when on all of its leaders had it."""
        since = math.inf
        for at, _, test in self.curve:
            since = min(since, at) if test <= loss * REACHED else math.inf
        return since


# By table, then tuner, then seed.
Results = dict[str, dict[str, dict[int, Run]]]


def read(path: Path) -> list[Run]:
    return [Run(**json.loads(line)) for line in path.read_text().splitlines()]


def grouped(runs: Iterable[Run]) -> Results:
    results: Results = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        results[run.table][run.tuner][run.seed] = run
    return results


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def _present(results: Results, names: Iterable[str]) -> list[str]:
    return [name for name in names if all(by_tuner[name] for by_tuner in results.values())]


def _loss(by_seed: dict[int, Run]) -> float:
    return mean(run.final for run in by_seed.values())


def _seconds(value: float) -> str:
    return "never" if value == math.inf else f"{value:.1f} s"


def losses(results: Results) -> str:
    def cell(by_seed: dict[int, Run]) -> str:
        finals = [run.final for run in by_seed.values()]
        if math.inf in finals:
            return "no model"
        spread = f" ±{(max(finals) - min(finals)) / 2 / mean(finals):.1%}" if finals[1:] else ""
        return f"{mean(finals):.5g}{spread}"

    names = _present(results, TUNERS)
    rows = [[table, *(cell(found[name]) for name in names)] for table, found in results.items()]
    seeds = [min(len(found[name]) for found in results.values()) for name in names]
    return markdown(["test loss", *(TUNERS[name][1] for name in names)], [*rows, ["seeds", *seeds]])


def times(results: Results) -> str:
    """Each run of coord is set against the peer's run with the same seed."""
    peers = _present(results, PEERS)
    pairs = {
        (table, peer): [
            (found["coord"][seed], run.final)
            for seed, run in found[peer].items()
            if seed in found["coord"]
        ]
        for table, found in results.items()
        for peer in peers
    }
    first = {key: median(run.reaches(loss) for run, loss in both) for key, both in pairs.items()}
    held = {key: median(run.holds(loss) for run, loss in both) for key, both in pairs.items()}
    rows = [[table, *(_seconds(first[table, peer]) for peer in peers)] for table in results]
    for name, found in ("**median**", first), ("median, to reach and keep it", held):
        rows.append([name, *(_seconds(median(found[t, peer] for t in results)) for peer in peers)])
    return markdown(["coord's time to reach", *(TUNERS[peer][1] for peer in peers)], rows)


def ranks(results: Results, ours: str) -> str:
    names = [ours, *_present(results, PEERS)]
    finals = {table: [_loss(found[name]) for name in names] for table, found in results.items()}
    places = sum(rankdata(row) for row in finals.values()) / len(finals)
    gaps = {table: row[0] / min(row[1:]) for table, row in finals.items()}
    listed = ", ".join(
        f"{TUNERS[n][1]} {place:.2f}" for n, place in zip(names, places, strict=True)
    )
    lost = ", ".join(f"{table} by {gap - 1:.1%}" for table, gap in gaps.items() if gap > 1)
    far = sum(gap > BEHIND for gap in gaps.values())
    return (
        f"- Mean rank: {listed}. Behind the best peer on: {lost or 'none'}. "
        f"By more than 1% on {far} of {len(gaps)}."
    )


def findings(results: Results) -> list[str]:
    def wins(pairs: Iterable[tuple[float, float]]) -> str:
        gains = [1 - ours / other for ours, other in pairs]
        return f"{sum(gain > 0 for gain in gains)} of {len(gains)}, median gain {median(gains):.1%}"

    tables, has_peers = results.values(), bool(_present(results, PEERS))
    lines = [ranks(results, ours) for ours in _present(results, ("coord", "cold")) if has_peers]
    if len(_present(results, ("coord", "untuned"))) == 2:
        firsts = [mean(run.curve[0][2] for run in found["coord"].values()) for found in tables]
        untuned = (_loss(found["untuned"]) for found in tables)
        lines.append(
            f"- The first model beats untuned on {wins(zip(firsts, untuned, strict=True))}."
        )
    if _present(results, ["ensemble"]):
        runs = [run for found in tables for run in found["ensemble"].values()]
        ended = [run.notes["ended"] for run in runs]
        lines.append(
            f"- The ensemble beats its study's best model on "
            f"{wins((run.final, run.notes['single']) for run in runs)}. "
            f"From submit to the written folder: {min(ended):.1f} to {max(ended):.1f} s."
        )
    return lines


def text(runs: list[Run]) -> str:
    parts = []
    for title, kept_out in ("Tables kept out of the design", True), ("Design tables", False):
        if results := grouped(run for run in runs if run.kept_out == kept_out):
            parts += [f"### {title}\n", losses(results)]
            parts += [times(results)] if _present(results, ["coord"]) else []
            parts += [*findings(results), ""]
    return "\n".join(parts)
