"""Two questions that `auto`'s design rests on, put to plain LightGBM.

Which cheap rung ranks configurations as a slow, whole fit would? And on a small table, does
k-fold validation of the finalists pick a better model than the validation set alone?
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
from scipy import stats

from benchmarks import rehearsal, tables
from benchmarks.race.report import markdown
from coord import boosters
from coord.base import environment
from coord.schema.plan import Training
from coord.schema.record import Config
from coord.storage.matrices import Matrix

RUNGS = ("three times the rate", "a third of the rounds", "a third of the rows")
SLOW_RATE, FINALISTS, FOLDS = 0.04, 4, 4


def fit(
    training: Training, config: Config, rows: Matrix, valid: Matrix, rounds: int = 3000
) -> tuple[float, int, float]:
    """The best loss, its round, and the CPU seconds."""
    params = boosters.module("lightgbm").complete(training, config) | {"num_threads": 1}
    params["early_stopping_round"] = max(30, int(4 / config["learning_rate"]))
    train_set = lightgbm.Dataset(rows.x, rows.y, categorical_feature=training.data.categorical)
    began = time.process_time()
    booster = lightgbm.train(params, train_set, rounds, [train_set.create_valid(valid.x, valid.y)])
    loss = next(iter(booster.best_score["valid_0"].values()))
    loss = loss**0.5 if training.task == "regression" else loss
    return loss, booster.best_iteration, time.process_time() - began


def rungs(stage: rehearsal.Stage) -> list[tuple[float, float]]:
    """For each rung, its rank correlation with the slow fits, and its share of their time."""
    plan, data = stage.resolved.plan, stage.resolved.dataset
    assert plan.training and data
    train = partial(fit, plan.training, valid=data.valid["valid"])
    configs = [config | {boosters.RATE: SLOW_RATE} for config in plan.portfolio if config]
    slow = np.array([train(config, data.train) for config in configs])
    third, rounds = Matrix(data.train.x[::3], data.train.y[::3]), int(np.median(slow[:, 1]) / 3) + 1
    cheap = np.array(
        [
            [train(config | {boosters.RATE: 3 * SLOW_RATE}, data.train) for config in configs],
            [train(config, data.train, rounds=rounds) for config in configs],
            [train(config, third) for config in configs],
        ]
    )
    return [
        (stats.spearmanr(rung[:, 0], slow[:, 0])[0], rung[:, 2].sum() / slow[:, 2].sum())
        for rung in cheap
    ]


def folds(stage: rehearsal.Stage, seconds: float) -> tuple[float, float]:
    """The change in test loss when folds choose among a search's finalists, and their seconds."""
    plan, data = stage.resolved.plan, stage.resolved.dataset
    assert plan.training and data
    state, valid = stage.run(plan, seconds), data.valid["valid"]
    done = (job for job in state.search_jobs() if job.result and job.job.config)
    finalists = sorted(done, key=lambda job: job.result.value)[:FINALISTS]
    x, y = np.vstack([data.train.x, valid.x]), np.concatenate([data.train.y, valid.y])
    parts = [np.random.default_rng(0).permutation(len(y)) % FOLDS == k for k in range(FOLDS)]
    splits = [(Matrix(x[~out], y[~out]), Matrix(x[out], y[out])) for out in parts]
    fits = np.array([[fit(plan.training, j.job.config, *s) for s in splits] for j in finalists])
    chosen = finalists[fits[:, :, 0].mean(axis=1).argmin()]
    change = np.log(stage.test_loss(chosen.result) / stage.test_loss(finalists[0].result))
    return change, fits[:, :, 2].sum()


def both(table: tables.Table, options: argparse.Namespace):
    with rehearsal.staged(table, options.work) as stage:
        return rungs(stage), folds(stage, options.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "email ames deliveries crashes")
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--work", type=Path, default=Path("build/ablation"))
    options = parser.parse_args()
    with ProcessPoolExecutor(environment.usable_cores()) as pool:
        found = list(pool.map(partial(both, options=options), tables.chosen(options)))
    means = np.mean([rung for rung, _ in found], axis=0)
    rows = [(name, f"{r:.2f}", f"{cost:.0%}") for name, (r, cost) in zip(RUNGS, means, strict=True)]
    print(markdown(["rung", "rank correlation", "time"], rows))
    changes, seconds = np.array([fold for _, fold in found]).T
    print(
        f"Choosing by folds changes test loss by {changes.mean():+.2%} on average: better on "
        f"{(changes < 0).sum()} tables and worse on {(changes > 0).sum()} of {len(changes)}. "
        f"It takes a median of {np.median(seconds):.0f} CPU seconds."
    )


if __name__ == "__main__":
    main()
