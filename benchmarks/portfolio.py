"""Measure what each part of a blend gives, and order its members by what they add for their time.

It works on the predictions that `benchmarks.library` stored.
"""

import argparse
import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks import library
from benchmarks.race.report import markdown
from coord import boosters
from coord.blending import fitting, margins, weights
from coord.boosters import experience
from coord.metrics import builtin
from coord.planning.booster_plan import BLEND
from coord.portable import averaging
from coord.schema import Config
from coord.schema.results import Calibration
from coord.storage import Matrix

HALVINGS = 3
MOST_GAIN = 0.05  # One table counts for no more than this in a step of the portfolio.
LEAST_CHANGE = 1e-4  # A table whose loss changes by less is neither worse nor better.


def _task_of(labels: np.ndarray, predictions: np.ndarray) -> Any:
    if predictions.ndim == 2:
        return "multiclass"
    return "binary" if set(np.unique(labels)) == {0, 1} else "regression"


def _plan(task: str, metric: str, classes: int) -> Any:
    """Return as much of a blend's plan as fitting its weights needs."""
    data = SimpleNamespace(classes=classes, folds=library.FOLDS, apart=None)
    return SimpleNamespace(
        training=SimpleNamespace(task=task, data=data),
        metric=metric,
        loss=float,
        members=BLEND,
        params={},
        refit=False,
        search=SimpleNamespace(seed=0),
    )


class Table:
    """One table's stored predictions, and the test losses of blends of them."""

    def __init__(self, folder: Path, names: Collection[str]) -> None:
        labels = np.load(folder / "labels.npz")
        self.y = labels["held"]
        self.test_y = labels["test"]
        paths = (folder / f"{name}.npz" for name in names)
        self.members = {path.stem: dict(np.load(path)) for path in paths if path.exists()}
        untuned = self.members["untuned"]["held"]
        task = _task_of(self.y, untuned)
        metric = builtin.names_for(task)[0]
        self.score = builtin.named(metric).score
        plan = _plan(task, metric, classes=untuned.shape[-1])
        self.link = margins.link_of(plan)
        held = Matrix(np.empty((len(self.y), 0)), self.y)
        self.fitter = fitting.Fitter(plan, held, lambda rows, guess: self.score(rows.y, guess))
        for member in self.members.values():
            member["margins"] = averaging.to_margins(self.link, member["unbiased"])
            by_fold = [averaging.to_margins(self.link, fold) for fold in member["test"]]
            member["test_margins"] = np.array(by_fold)

    def margins_of(self, names: Collection[str]) -> Any:
        return {name: self.members[name]["margins"] for name in names if name in self.members}

    def loss(
        self,
        shares: Mapping[Any, float],
        calibration: Calibration | None = None,
        folds: int | None = None,
    ) -> float:
        """Return the test loss of members with those weights, by their first `folds` models."""
        mean = sum(
            share * self.members[name]["test_margins"][:folds].mean(axis=0)
            for name, share in shares.items()
        )
        return self.score(self.test_y, margins.predictions(self.link, mean, calibration))

    def blend(
        self, names: Collection[str], calibrates: bool = True, folds: int | None = None
    ) -> float:
        fitted = self.fitter.fit(self.margins_of(names), HALVINGS)
        return self.loss(fitted.weights, fitted.calibration if calibrates else None, folds)

    def held_loss(self, mean: np.ndarray) -> float:
        return self.score(self.y, margins.predictions(self.link, mean))

    def unseen_loss(self, names: Collection[str]) -> float:
        """Return a blend's out-of-fold loss, on rows that did not choose its weights."""
        return self.score(self.y, self.fitter.fit(self.margins_of(names), 1).unseen)

    def greedy(self, names: Collection[str]) -> float:
        return self.loss(weights.select(self.margins_of(names), self.held_loss))

    def best_alone(self, names: Collection[str]) -> float:
        by_name = self.margins_of(names)
        best = min(by_name, key=lambda name: self.held_loss(by_name[name]))
        return self.loss({best: 1})

    def bagging(self, names: Collection[str]) -> tuple[float, float]:
        """Return the part of the members' ambiguity that bagging removes, and what it gains."""
        by_name = self.margins_of(names)
        fitted = self.fitter.fit(by_name, HALVINGS)
        folds = len(self.members["untuned"]["test"])
        ambiguity = self.fitter.ambiguity(by_name, fitted) * (1 - 1 / folds)
        single = self.loss(fitted.weights, fitted.calibration, folds=1)
        bagged = self.loss(fitted.weights, fitted.calibration)
        return ambiguity, 1 - bagged / single

    def cost(self, name: str) -> float:
        return self.members[name]["seconds"].mean() / self.members["untuned"]["seconds"].mean()


def in_default_blend(members: dict[str, Config]) -> list[str]:
    """Return the members whose kinds a default study may try."""
    return [
        name
        for name, config in members.items()
        if "model" not in config or boosters.kind(config["model"]).optional
    ]


def ablation(tables: list[Table], members: dict[str, Config]) -> str:
    used = in_default_blend(members)

    def without(*words: str) -> Callable[[Table], float]:
        kept = []
        for name in used:
            text = json.dumps(members[name])
            if not any(word in text for word in words):
                kept.append(name)
        return lambda table: table.blend(kept)

    def with_also(name: str) -> Callable[[Table], float]:
        return lambda table: table.blend([*used, name]) if name in table.members else np.nan

    variants: dict[str, Callable[[Table], float]] = {
        "the untuned booster, bagged": lambda table: table.loss({"untuned": 1}),
        "the best member alone": lambda table: table.best_alone(used),
        "one fold's model of each member": lambda table: table.blend(used, folds=1),
        "no generated features and no start": without("features."),
        "no arithmetic": without("arithmetic"),
        "no chains": without("chains"),
        "no target means, counts or crosses": without("means", "crosses"),
        "no subsets": without("subsets"),
        "no network members": without("mlp"),
        "no forests": without("forest"),
        "no network to start from": without("network"),
        "no linear start": without("start"),
        "no linear scores or principal components": without("score", "components"),
        "no log link": without("tweedie"),
        "no calibration": lambda table: table.blend(used, calibrates=False),
        "one greedy selection, on all rows": lambda table: table.greedy(used),
    }
    for name in sorted(members.keys() - used):
        variants[f"with {members[name]['model']}"] = with_also(name)
    full = np.array([table.blend(used) for table in tables])
    rows = []
    for caption, loss in variants.items():
        change = np.array(list(map(loss, tables))) / full - 1
        change = change[~np.isnan(change)]
        mean = f"{change.mean():+.2%} ± {change.std(ddof=1) / len(change) ** 0.5:.2%}"
        worse = (change > LEAST_CHANGE).sum()
        better = (change < -LEAST_CHANGE).sum()
        counts = f"{worse}, {better} of {len(change)}"
        rows.append([caption, mean, f"{np.median(change):+.2%}", counts])
    return markdown(["variant", "mean ± standard error", "median", "tables worse, better"], rows)


def order(tables: list[Table], members: dict[str, Config]) -> list[str]:
    """Return members in an order in which each lowers the out-of-fold loss most, for its time."""

    def losses(names: list[str]) -> np.ndarray:
        return np.array([table.unseen_loss(names) for table in tables])

    costs = {}
    for name in members:
        costs[name] = np.median([table.cost(name) for table in tables if name in table.members])
    rounded = {name: round(float(cost), 1) for name, cost in costs.items()}
    print("Time, against the untuned booster's:", rounded)
    chosen = ["untuned"]
    left = [name for name in in_default_blend(members) if members[name]]
    while left:
        so_far = losses(chosen)
        gains = {
            name: np.minimum(1 - losses([*chosen, name]) / so_far, MOST_GAIN).mean()
            for name in left
        }
        best = max(left, key=lambda name: gains[name] / costs[name])
        if gains[best] <= 0:
            break
        print(f"{best}: {gains[best]:.2%}", flush=True)
        left.remove(best)
        chosen.append(best)
    return chosen[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=Path("build/library"))
    parser.add_argument("--write", action="store_true", help="replace coord's portfolio")
    options = parser.parse_args()
    members = json.loads(library.MEMBERS.read_text())
    tables = [Table(folder, members) for folder in sorted(options.library.iterdir())]
    print(f"{len(tables)} tables.\n\n{ablation(tables, members)}")
    used = in_default_blend(members)
    ambiguity, gain = np.array([table.bagging(used) for table in tables]).T
    print(f"Bagging gains {gain.sum() / ambiguity.sum():.2f} times the members' ambiguity.")
    if options.write:
        lines = (f'  "{name}": {json.dumps(members[name])}' for name in order(tables, members))
        experience.MEMBERS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
