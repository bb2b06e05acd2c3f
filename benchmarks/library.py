"""Train many members on the design tables once, and keep their predictions to try blends on.

Each member is a file in --out, so a run that is interrupted goes on.
"""

import argparse
import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks import tables
from coord import boosters
from coord.client import resolve
from coord.data import splitting
from coord.portable.features.expansion import Expansion
from coord.schema import Config, TrainingPlan
from coord.schema.recipes import PREFIX, Wanted
from coord.storage import Matrix
from coord.training.generation import Generator
from coord.training.halves import CrossFitted
from coord.training.loop import Loop
from coord.training.stopping import EarlyStopping, fold_patience_share

FOLDS = 8
MOST_ROWS = 12_000
MOST_SCORES = 60_000  # Rows times classes.
MOST_TEST_ROWS = 5000
HELD_OUT_ROWS = 3000  # Only the folds that hold out about so many are trained.
MOST_ROUNDS = 2000
MEMBERS = Path(__file__).with_name("members.json")


@dataclass(frozen=True)
class Fold:
    """What one member gave on one fold."""

    held: np.ndarray  # The held-out rows' predictions, at the best round.
    unbiased: np.ndarray  # The same, at a round that each row had no part in choosing.
    test: np.ndarray
    seconds: float
    rounds: int


def load(table: tables.Table) -> tuple[TrainingPlan, Matrix, Matrix]:
    """Return the plan, the training rows with their folds, and the test rows."""
    resolved = resolve({"data": table.data, "task": table.task, "final": {"ensemble": 1}})
    data = resolved.dataset
    training = resolved.plan.training
    rng = np.random.default_rng(0)
    rows = data.train.joined(data.validation)
    most = min(MOST_ROWS, MOST_SCORES // max(1, training.data.classes))
    rows = rows.take(rng.permutation(len(rows.y))[:most])
    test = data.test.take(rng.permutation(len(data.test.y))[:MOST_TEST_ROWS])
    strata = np.zeros_like(rows.y) if table.task == "regression" else rows.y
    fold = splitting.folds(splitting.Rows(strata, None, None), FOLDS, 0).astype(float)
    data_plan = training.data.model_copy(update={"folds": FOLDS, "rows": len(rows.y)})
    training = training.model_copy(update={"data": data_plan})
    return resolved.plan.model_copy(update={"training": training}), replace(rows, fold=fold), test


def _with_features(rows: Matrix, expansion: Expansion) -> Matrix:
    x, margin = expansion.apply(rows.x, None)
    return replace(rows, x=x, margin=margin)


def _booster_params(config: Config) -> Config:
    return {
        name: value
        for name, value in config.items()
        if not name.startswith(PREFIX) and name != "model"
    }


def train_fold(
    plan: TrainingPlan, rows: Matrix, test: Matrix, config: Config, fold: int, rankings: dict
) -> Fold:
    began = time.process_time()
    training = plan.training
    train = rows.take(rows.fold != fold)
    held = replace(rows.take(rows.fold == fold), fold=None)
    wanted = Wanted.of(config)
    if wanted:
        expanded = Generator(training, train, (train, held), rankings, 1).expand(wanted)
        training = expanded.training
        train = expanded.rows
        held = _with_features(held, expanded.expansion)
        test = _with_features(test, expanded.expansion)

    name = config.get("model", "lightgbm")
    booster = boosters.module(name)
    params = booster.complete(training, _booster_params(config))
    fit = booster.start(params, booster.bin(training, params, [train, held], 1), None, 1, fold)
    evaluation = CrossFitted(plan, {"valid": held}, ())
    patience = boosters.patience(name, params)
    stopping = EarlyStopping(MOST_ROUNDS, patience, patience_share=fold_patience_share(params))
    loop = Loop(
        evaluation,
        stopping,
        interval=lambda rounds: min(patience // 5, 1 + rounds // 10) if patience else MOST_ROUNDS,
        on_evaluation=lambda _: None,
    )
    fitted = loop.run(fit)
    trained = time.process_time()

    predictions = fitted.predict(test.x, stopping.best_round, test.margin)
    return Fold(
        held=evaluation.best_predictions,
        unbiased=evaluation.unbiased() if patience else evaluation.best_predictions,
        test=predictions,
        seconds=trained - began,
        rounds=stopping.best_round,
    )


def save(folds: list[Fold], path: Path) -> None:
    draft = path.with_name("partial.npz")
    np.savez(
        draft,
        held=np.concatenate([fold.held for fold in folds]),
        unbiased=np.concatenate([fold.unbiased for fold in folds]),
        test=[fold.test for fold in folds],
        seconds=[fold.seconds for fold in folds],
        rounds=[fold.rounds for fold in folds],
    )
    draft.rename(path)


def train_members(table: tables.Table, members: dict[str, Config], folder: Path) -> None:
    plan, rows, test = load(table)
    folds = range(min(FOLDS, max(3, round(HELD_OUT_ROWS * FOLDS / len(rows.y)))))
    held = [rows.y[rows.fold == fold] for fold in folds]
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "labels", held=np.concatenate(held), test=test.y, sizes=list(map(len, held)))
    rankings: list[dict] = [{} for _ in folds]
    has_logarithm = table.task == "regression" and rows.y.min() >= 0
    for name, config in members.items():
        path = folder / f"{name}.npz"
        tasks = boosters.kind(config.get("model", "lightgbm")).objectives.by_task
        if (
            path.exists()
            or table.task not in tasks
            or ("objective" in config and not has_logarithm)
        ):
            continue
        save([train_fold(plan, rows, test, config, fold, rankings[fold]) for fold in folds], path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "design")
    parser.add_argument("--members", type=Path, default=MEMBERS)
    parser.add_argument("--out", type=Path, default=Path("build/library"))
    options = parser.parse_args()
    members = json.loads(options.members.read_text())
    for table in tables.chosen(options):
        train_members(table, members, options.out / table.name)
        print(table.name, flush=True)


if __name__ == "__main__":
    main()
