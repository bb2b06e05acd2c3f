"""Train many members on the design tables once, and keep their predictions to try blends on.

Each member is a file in --out, so a run that is interrupted goes on.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import tables
from coord import boosters
from coord.client import resolve
from coord.data import splitting
from coord.schema import Config, TrainingPlan
from coord.schema.recipes import PREFIX, Wanted
from coord.storage import Matrix
from coord.training.generation import Generator
from coord.training.halves import CrossFitted
from coord.training.loop import Loop
from coord.training.stopping import EarlyStopping

FOLDS, MOST_ROWS, MOST_TEST_ROWS, HELD_OUT_ROWS = 8, 12_000, 5000, 3000
MOST_SCORES = 60_000  # Rows times classes.
KEYS = "held", "unbiased", "test", "seconds", "row_seconds", "rounds"
MEMBERS = Path(__file__).with_name("members.json")


def load(table: tables.Table) -> tuple[TrainingPlan, Matrix, Matrix]:
    """The plan, the training table with its folds, and test."""
    resolved = resolve({"data": table.data, "task": table.task, "final": {"ensemble": 1}})
    data, plan = resolved.dataset, resolved.plan
    rows, rng = data.train.joined(data.validation), np.random.default_rng(0)
    most = min(MOST_ROWS, MOST_SCORES // max(1, plan.training.data.classes))
    rows = rows.take(rng.permutation(len(rows.y))[:most])
    classes = rows.y * (table.task != "regression")
    fold = splitting.folds(splitting.Rows(classes, None, None), FOLDS, 0).astype(float)
    sized = plan.training.data.model_copy(update={"folds": FOLDS, "rows": len(rows.y)})
    plan = plan.model_copy(update={"training": plan.training.model_copy(update={"data": sized})})
    test = data.test.take(rng.permutation(len(data.test.y))[:MOST_TEST_ROWS])
    return plan, replace(rows, fold=fold), test


def one_fold(
    plan: TrainingPlan, rows: Matrix, test: Matrix, config: Config, fold: int, rankings: dict
) -> dict[str, object]:
    began, training, name = time.process_time(), plan.training, config.get("model", "lightgbm")
    train, held = rows.take(rows.fold != fold), replace(rows.take(rows.fold == fold), fold=None)
    if wanted := Wanted.of(config):
        expanded = Generator(training, train, (train, held), rankings, 1).expand(wanted)
        train, training = expanded.rows, expanded.training
        each = ((one, *expanded.expansion.apply(one.x, None)) for one in (held, test))
        held, test = (replace(one, x=x, margin=margin) for one, x, margin in each)
    booster = boosters.module(name)
    params = booster.complete(training, _own(config))
    fit = booster.start(params, booster.bin(training, params, [train, held], 1), None, 1, fold)
    evaluation = CrossFitted(plan, {"valid": held}, ())
    stopping = EarlyStopping(2000, patience := boosters.patience(name, params))
    loop = Loop(evaluation, stopping, lambda n: min(patience // 5, 1 + n // 10), lambda _: None)
    fitted = loop.run(fit)
    seconds = time.process_time() - began
    predictions = fitted.predict(test.x, stopping.best_round, test.margin)
    return {
        "held": evaluation.best_predictions,
        "unbiased": evaluation.unbiased(),
        "test": predictions,
        "seconds": seconds,
        "row_seconds": (time.process_time() - began - seconds) / len(test.y),
        "rounds": stopping.best_round,
    }


def _own(config: Config) -> Config:
    return {k: v for k, v in config.items() if not k.startswith(PREFIX) and k != "model"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "design")
    parser.add_argument("--members", type=Path, default=MEMBERS)
    parser.add_argument("--out", type=Path, default=Path("build/library"))
    options = parser.parse_args()
    members = json.loads(options.members.read_text())
    for table in tables.chosen(options):
        (folder := options.out / table.name).mkdir(parents=True, exist_ok=True)
        plan, rows, test = load(table)
        count = min(FOLDS, max(3, round(HELD_OUT_ROWS * FOLDS / len(rows.y))))
        held = [rows.y[rows.fold == fold] for fold in range(count)]
        sizes = list(map(len, held))
        np.savez(folder / "labels", held=np.concatenate(held), test=test.y, sizes=sizes)
        rankings: list[dict] = [{} for _ in range(count)]
        for name, config in members.items():
            has_logarithm = table.task == "regression" and rows.y.min() >= 0
            if (folder / f"{name}.npz").exists() or ("objective" in config and not has_logarithm):
                continue
            each = [one_fold(plan, rows, test, config, n, rankings[n]) for n in range(count)]
            arrays = {key: np.concatenate([one[key] for one in each]) for key in KEYS[:2]}
            arrays |= {key: np.array([one[key] for one in each]) for key in KEYS[2:]}
            np.savez(folder / "partial", **arrays)
            (folder / "partial.npz").rename(folder / f"{name}.npz")
        print(table.name, flush=True)


if __name__ == "__main__":
    main()
