"""Does each booster do on a GPU what it does on the CPU?

Every case takes a job's path on both devices: it bins, trains, saves, resumes, and trains again on
the same bins. A process of its own runs it, since a booster may crash.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from coord import boosters
from coord.boosters.common import ONE_HOT, RATE, brief
from coord.schema import Config, DataPlan, Training
from coord.storage import Matrix

ROWS, ROUNDS, MOST_SECONDS = 6000, 40, 60
TASKS = "regression", "binary", "multiclass", "ranking"
SIGNS = [1, -1, 1, 0, 0, 0, 0, 0]
# Each value is strong enough to change a model that obeys it.
PARAMETERS: dict[str, list[Config]] = {
    "lightgbm": [
        *({name: value} for name, value in {
            "num_leaves": 3, "max_depth": 2, "min_data_in_leaf": 700, "feature_fraction": 0.3,
            "feature_fraction_bynode": 0.3, "bagging_fraction": 0.3, "lambda_l1": 200,
            "lambda_l2": 2000, "path_smooth": 2000, "extra_trees": True, "max_bin": 7,
            "max_delta_step": 0.1, "min_gain_to_split": 300, "min_sum_hessian_in_leaf": 700,
            "max_cat_to_onehot": ONE_HOT, "cat_smooth": 5000, "cat_l2": 5000,
            "max_cat_threshold": 1, "min_data_per_group": 2000, "monotone_constraints": SIGNS,
            "interaction_constraints": [[0], [1], [2], [3], [4], [5], [6], [7]],
            "feature_contri": [0.01, 1, 1, 1, 1, 1, 1, 0.01], "linear_tree": True,
            "data_sample_strategy": "goss", "boosting": "dart", "use_quantized_grad": True,
            "zero_as_missing": True, "use_missing": False, "reg_sqrt": True,
            "cegb_penalty_split": 0.1, "boost_from_average": False,
        }.items()),
        {"max_bin": 1023},
        {"num_leaves": 300, "min_data_in_leaf": 2},
        {"boosting": "rf", "bagging_fraction": 0.6},
        {"extra_trees": True, "bagging_fraction": 0.55, "feature_fraction": 0.5, "path_smooth": 5},
    ],
    "xgboost": [
        *({name: value} for name, value in {
            "max_depth": 2, "min_child_weight": 700, "colsample_bytree": 0.3,
            "colsample_bynode": 0.3, "colsample_bylevel": 0.3, "subsample": 0.3, "gamma": 300,
            "reg_alpha": 200, "reg_lambda": 2000, "max_bin": 7, "max_delta_step": 0.1,
            "max_leaves": 3, "max_cat_to_onehot": ONE_HOT, "max_cat_threshold": 1,
            "monotone_constraints": SIGNS, "num_parallel_tree": 3, "booster": "gblinear",
            "interaction_constraints": "[[0], [1], [2], [3], [4], [5], [6], [7]]",
            "tree_method": "approx",
        }.items()),
        {"max_bin": 1024},
        {"max_depth": 14},
        {"tree_method": "exact"},
        {"booster": "dart", "rate_drop": 0.3},
        {"grow_policy": "lossguide", "max_leaves": 8},
        {"sampling_method": "gradient_based", "subsample": 0.2},
    ],
    "catboost": [
        *({name: value} for name, value in {
            "depth": 2, "l2_leaf_reg": 2000, "random_strength": 200, "subsample": 0.3,
            "border_count": 1023, "one_hot_max_size": 255, "max_ctr_complexity": 1,
            "bagging_temperature": 5, "boosting_type": "Ordered", "nan_mode": "Max",
            "feature_weights": [0.01, 1, 1, 1, 1, 1, 1, 0.01], "rsm": 0.3,
            "monotone_constraints": SIGNS,
        }.items()),
        {"depth": 10},
    ],
}  # fmt: skip
OBJECTIVES = {
    "lightgbm": "regression_l1 huber fair quantile mape poisson gamma tweedie",
    "xgboost": "reg:absoluteerror reg:pseudohubererror count:poisson reg:gamma reg:tweedie",
    "catboost": "MAE MAPE Quantile Huber LogCosh Poisson Tweedie",
}


@dataclass(frozen=True)
class Case:
    booster: str
    task: str = "regression"
    table: str = ""  # Words for how it differs from the usual one.
    params: Config = field(default_factory=dict)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.booster, self.task, self.table, str(self.params or "")]))


def cases(name: str) -> list[Case]:
    found = [Case(name, task, table) for task in TASKS for table in ("", "weight", "margin")]
    found += [Case(name, table=table) for table in ("numbers", "many", "wide", "sparse", "tiny")]
    found += [Case(name, params=params) for params in PARAMETERS[name]]
    found += [Case(name, params={"objective": one}) for one in OBJECTIVES[name].split()]
    for task in TASKS[1:]:
        others = boosters.info(name).OBJECTIVES[task][1:2]
        found += [Case(name, task, params={"objective": one}) for one in others]
        found.append(Case(name, task, params=boosters.spaces(name).PLAIN_PORTFOLIO[1]))
    return [*found, Case(name, "binary", params={"scale_pos_weight": 9})]


def table(case: Case) -> tuple[Training, Matrix, Matrix]:
    rng, rows = np.random.default_rng(0), 200 if case.table == "tiny" else 2 * ROWS
    x = rng.normal(size=(rows, 600 if case.table == "wide" else 8))
    x[:, 6], x[:, 7] = rng.integers(3, size=rows), rng.integers(12, size=rows)
    if case.table == "many":
        x[:, 7] = rng.zipf(1.2, rows) % 1500
    if case.table == "sparse":
        x[:, :6] *= rng.random((rows, 6)) < 0.05
    x[rng.random(rows) < 0.3, 3] = 0
    signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] == 0) + x[:, 7] % 3 - x[:, 6] / 2
    gaps = rng.random(rows) < 0.15
    x[gaps, 4], x[rng.random(rows) < 0.05, 7] = np.nan, np.nan
    signal += gaps + rng.normal(scale=0.5, size=rows)
    y = {"regression": np.abs(signal + 5) + 0.1, "binary": signal > 1}.get(case.task)
    every = Matrix(x, (np.digitize(signal, [0.5, 1.8]) if y is None else y).astype(float))
    classes = {"binary": 2, "multiclass": 3}.get(case.task, 0)
    if case.task == "ranking":
        every = replace(every, group=np.arange(rows) // 20.0)
    if case.table == "weight":
        every = replace(every, weight=np.where(x[np.arange(rows) // 20 * 20, 5] > 0.8, 20.0, 1))
    if case.table == "margin":
        every = replace(every, margin=x[:, :3].copy() if classes == 3 else x[:, 0].copy())
    shape = {"rows": rows // 2, "features": x.shape[1], "classes": classes}
    shape["categorical"] = [] if case.table == "numbers" else [6, 7]
    data = DataPlan(encoding="", train="", valid=[], test=None, **shape)
    halves = every.take(slice(rows // 2)), every.take(slice(rows // 2, None))
    return Training(data=data, task=case.task, boosters={}), *halves


def loss(case: Case, rows: Matrix, predicted: np.ndarray) -> float:
    if case.task == "ranking":
        return float(1 - np.corrcoef(predicted, rows.y)[0, 1])
    if predicted.ndim == 2:
        predicted = predicted[np.arange(len(rows.y)), rows.y.astype(int)]
        return float(np.sqrt(np.mean((1 - predicted) ** 2)))
    return float(np.sqrt(np.mean((predicted - rows.y) ** 2)))


def train(case: Case, device: Config) -> Config:
    booster, (training, rows, held) = boosters.module(case.booster), table(case)
    params = booster.complete(training, {RATE: 0.15} | case.params) | device
    binned = booster.bin(training, params, [rows, held], 1)

    def run(rounds: int, model: bytes | None) -> tuple[np.ndarray, bytes]:
        fit = booster.start(params, binned, model, 1, 1 if model else 0)
        for _ in range(rounds):
            fit.step()
        return np.array(fit.predict()[0]), fit.fitted.save()

    def predict(model: bytes) -> np.ndarray:
        return booster.load(model, 1).predict(held.x, None, held.margin)

    running, model = run(ROUNDS, None)
    found = {"loss": loss(case, held, saved := predict(model))}
    found["gap"] = float(np.sqrt(np.mean((running - saved) ** 2)) / (saved.std() or 1))
    half = run(ROUNDS // 2, None)[1]
    if boosters.info(case.booster).can_resume(params):
        running, model = run(ROUNDS // 2, half)
        found["resumed"] = loss(case, held, saved := predict(model))
        found["resumed gap"] = float(np.sqrt(np.mean((running - saved) ** 2)) / (saved.std() or 1))
    return found | {"again": loss(case, held, predict(run(ROUNDS, None)[1]))}


def _child(case: Case, device: Config, folder: str) -> None:
    os.dup2(os.open(Path(folder, "log"), os.O_WRONLY | os.O_CREAT), 2)
    try:
        found = train(case, device)
    except Exception as error:
        found = {"error": brief(error)[:200]}
    Path(folder, "found").write_text(json.dumps(found))


def apart(case: Case, device: Config) -> Config:
    with tempfile.TemporaryDirectory() as folder:
        child = multiprocessing.get_context("forkserver").Process(
            target=_child, args=(case, device, folder)
        )
        child.start()
        child.join(MOST_SECONDS)
        child.kill()
        if (found := Path(folder, "found")).exists():
            return json.loads(found.read_text())
        return {"error": f"status {child.exitcode}: {Path(folder, 'log').read_text()[-200:]!r}"}


def faults(cpu: Config, gpu: Config) -> list[str]:
    if "error" in gpu or "error" in cpu:
        return [] if "error" in cpu else [gpu["error"]]
    return [
        f"{name} {gpu[name]:.3f} against {cpu[name]:.3f}"
        for name in cpu
        if not abs(gpu[name] - cpu[name]) <= (0.002 if "gap" in name else 0.04 * cpu[name])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("booster", choices=PARAMETERS)
    parser.add_argument("--at-once", type=int, default=4, help="cases that share the GPU")
    parser.add_argument("--out", type=Path, help="a file for every case's figures")
    options = parser.parse_args()
    if isinstance(device := boosters.module(options.booster).probe_gpu(1 / options.at_once), str):
        sys.exit(f"{options.booster} does not train on a GPU here: {device}")
    multiprocessing.set_forkserver_preload([f"coord.boosters.{options.booster}.training"])

    def both(case: Case) -> Config:
        cpu, gpu = apart(case, {}), apart(case, device)
        if found := faults(cpu, gpu):
            print(f"{case}: {'; '.join(found)}", flush=True)
        return {"case": str(case), "cpu": cpu, "gpu": gpu, "agrees": not found}

    with ThreadPoolExecutor(options.at_once) as pool:
        rows = list(pool.map(both, cases(options.booster)))
    print(f"{options.booster}: {sum(row['agrees'] for row in rows)} of {len(rows)} cases agree")
    if options.out:
        options.out.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
