"""From the predictions that `benchmarks.library` stored: what each part of a blend gives, and the
order in which its members add most for their time.
"""

import argparse
import json
from collections.abc import Callable, Collection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks import library
from benchmarks.race.report import markdown
from coord.blending import fitting, margins, weights
from coord.boosters import experience
from coord.metrics import builtin
from coord.storage import Matrix

PAIRS = 3
MOST_GAIN = 0.05  # One table counts for no more than this in a step of the portfolio.


class Table:
    def __init__(self, folder: Path, names: Collection[str]) -> None:
        labels = np.load(folder / "labels.npz")
        self.y, self.test = labels["held"], labels["test"]
        paths = (folder / f"{name}.npz" for name in names)
        self.members = {path.stem: dict(np.load(path)) for path in paths if path.exists()}
        shape = self.members["untuned"]["held"].shape
        is_binary = set(np.unique(self.y)) == {0, 1}
        self.task: Any = "multiclass" if shape[1:] else "binary" if is_binary else "regression"
        metric = builtin.names_for(self.task)[0]
        self.score = builtin.named(metric).score
        training = SimpleNamespace(task=self.task, data=SimpleNamespace(classes=shape[-1], folds=8))
        plan: Any = SimpleNamespace(training=training, metric=metric, params={}, refit=False)
        plan.search, plan.loss = SimpleNamespace(seed=0), float
        rows = Matrix(np.empty((len(self.y), 0)), self.y)
        self.fitter = fitting.Fitter(plan, rows, lambda some, found: self.score(some.y, found))
        for one in self.members.values():
            one["margins"] = margins.of(self.task, one["unbiased"])
            one["tests"] = margins.of(self.task, one["test"].reshape(-1, *shape[1:]))
            one["tests"] = one["tests"].reshape(one["test"].shape)

    def own(self, names: Collection[str]) -> Any:
        return {name: self.members[name]["margins"] for name in names if name in self.members}

    def loss(self, shares: Any, how: Any = None, folds: int | None = None) -> float:
        each = (w * self.members[name]["tests"][:folds].mean(axis=0) for name, w in shares.items())
        return self.score(self.test, margins.predictions(self.task, sum(each), how))

    def blend(
        self, names: Collection[str], calibrates: bool = True, folds: int | None = None
    ) -> float:
        fitted = self.fitter.fit(self.own(names), PAIRS)
        return self.loss(fitted.weights, fitted.calibration if calibrates else None, folds)

    def held_loss(self, blend: np.ndarray) -> float:
        return self.score(self.y, margins.predictions(self.task, blend))

    def greedy(self, names: Collection[str]) -> float:
        return self.loss(weights.select(self.own(names), self.held_loss))

    def best_alone(self, names: Collection[str]) -> float:
        own = self.own(names)
        return self.loss({min(own, key=lambda name: self.held_loss(own[name])): 1})

    def bagging(self, names: Collection[str]) -> tuple[float, float]:
        """The part of the members' ambiguity that bagging removes, and what it gains."""
        fitted, folds = (
            self.fitter.fit(self.own(names), PAIRS),
            len(self.members["untuned"]["test"]),
        )
        one, bag = (self.loss(fitted.weights, fitted.calibration, count) for count in (1, None))
        return self.fitter.ambiguity(self.own(names), fitted) * (1 - 1 / folds), 1 - bag / one

    def cost(self, name: str) -> float:
        return self.members[name]["seconds"].mean() / self.members["untuned"]["seconds"].mean()


def ablation(tables: list[Table], members: dict[str, dict[str, Any]]) -> str:
    used = [name for name, config in members.items() if "model" not in config]

    def without(*words: str) -> Callable[[Table], float]:
        kept = [
            name for name in used if not any(word in json.dumps(members[name]) for word in words)
        ]
        return lambda table: table.blend(kept)

    variants: dict[str, Callable[[Table], float]] = {
        "the untuned booster, bagged": lambda table: table.loss({"untuned": 1}),
        "the best member alone": lambda table: table.best_alone(used),
        "one fold's model of each member": lambda table: table.blend(used, folds=1),
        "no generated features and no start": without("features."),
        "no arithmetic": without("arithmetic"),
        "no target means, counts or crosses": without("means", "crosses"),
        "no network": without("network"),
        "no linear start": without("start"),
        "no linear scores or principal components": without("score", "components"),
        "no log link": without("tweedie"),
        "no calibration": lambda table: table.blend(used, calibrates=False),
        "one greedy selection, on all rows": lambda table: table.greedy(used),
    }
    for name in sorted(members.keys() - used):
        variants[f"with {members[name]['model']}"] = lambda table, name=name: (
            table.blend([*used, name]) if name in table.members else np.nan
        )
    full, rows = np.array([table.blend(used) for table in tables]), []
    for caption, loss in variants.items():
        change = np.array(list(map(loss, tables))) / full - 1
        change = change[~np.isnan(change)]
        mean = f"{change.mean():+.2%} ± {change.std(ddof=1) / len(change) ** 0.5:.2%}"
        counts = f"{(change > 1e-4).sum()}, {(change < -1e-4).sum()} of {len(change)}"
        rows.append([caption, mean, f"{np.median(change):+.2%}", counts])
    return markdown(["variant", "mean ± standard error", "median", "tables worse, better"], rows)


def order(tables: list[Table], members: dict[str, dict[str, Any]]) -> list[str]:
    """Each next member lowers the blend's out-of-fold loss most, for its time."""

    def losses(some: list[str]) -> np.ndarray:
        fits = ((table, table.fitter.fit(table.own(some), 1)) for table in tables)
        return np.array([table.score(table.y, fitted.unseen) for table, fitted in fits])

    chosen = ["untuned"]
    left = [name for name, config in members.items() if config and "model" not in config]
    costs = {n: np.median([t.cost(n) for t in tables if n in t.members]) for n in members}
    print("Time, against the untuned booster's:", {n: round(float(c), 1) for n, c in costs.items()})
    while left:
        now = losses(chosen)
        gains = {n: np.minimum(1 - losses([*chosen, n]) / now, MOST_GAIN).mean() for n in left}
        best = max(left, key=lambda name: gains[name] / costs[name])
        if gains[best] <= 0:
            break
        print(f"{best}: {gains[best]:.2%}", flush=True)
        chosen.append(left.pop(left.index(best)))
    return chosen[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=Path("build/library"))
    parser.add_argument("--write", action="store_true", help="replace coord's portfolio")
    options = parser.parse_args()
    members = json.loads(library.MEMBERS.read_text())
    tables = [Table(folder, members) for folder in sorted(options.library.iterdir())]
    print(f"{len(tables)} tables.\n\n{ablation(tables, members)}")
    used = [name for name, config in members.items() if "model" not in config]
    ambiguity, gain = np.array([table.bagging(used) for table in tables]).T
    print(f"Bagging gains {gain.sum() / ambiguity.sum():.2f} times the members' ambiguity.")
    if options.write:
        lines = (f'  "{name}": {json.dumps(members[name])}' for name in order(tables, members))
        experience.MEMBERS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
