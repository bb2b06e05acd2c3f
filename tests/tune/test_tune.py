"""The Ray Tune adapter under a real Tuner, in a process whose Ray stays off the network."""

import json
import sys

import pytest

pytestmark = pytest.mark.stack

SCRIPT = """
import json, os, sys
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
import coord, coord.tune
from tests.support import samples

ray.init(num_cpus=2, include_dashboard=False, log_to_driver=False)
data = json.loads(sys.argv[1])
study = {
    "data": {**data, "valid": {"first": data["valid"], "second": data["test"]}},
    "model": ["lightgbm", "xgboost"],
    "search": {"min_budget": 5, "max_budget": 20},
    "resources": {"cpus": 2},
}
options = tune.RunConfig(storage_path=os.getcwd(), verbose=0, failure_config=tune.FailureConfig(1))
trainable = coord.tune.trainable(study)

def dies_once(config):
    report = tune.report
    def then_die(metrics, **more):
        cpus = tune.get_context().get_trial_resources().required_resources["CPU"]
        report({**metrics, "cpus": cpus}, **more)
        if metrics["rounds"] == 10 and config["eta"] == 0.2:
            raise RuntimeError("killed")
    tune.report = then_die
    try:
        trainable(config)
    finally:
        tune.report = report

results = tune.Tuner(
    tune.with_resources(dies_once, trainable._resources),
    param_space={"model": tune.grid_search(study["model"]), "eta": tune.grid_search([0.2, 0.001])},
    tune_config=tune.TuneConfig(
        metric="logloss", mode="min", scheduler=ASHAScheduler(reduction_factor=2), reuse_actors=True
    ),
    run_config=options,
).fit()
trials = []
for result in results:
    table = coord.load_model(result.checkpoint.path).predict_table(data["test"])
    table.to_pandas().to_csv("out.csv", index=False)
    rounds = result.metrics_dataframe.rounds.tolist()
    rescored = samples.loss("out.csv", data["test"])
    trials.append({**result.metrics, "all": rounds, "rescored": rescored})

def bowl(config):
    tune.report({"score": -abs(config["inner"]["x"] - 0.3), "kind": config["kind"].__name__})

searched = tune.Tuner(
    bowl,
    param_space={"inner": {"x": tune.uniform(0, 1), "fixed": 1}, "kind": tune.choice([int, str])},
    tune_config=tune.TuneConfig(
        metric="score", mode="max", num_samples=14, max_concurrent_trials=1, reuse_actors=True,
        search_alg=coord.tune.Searcher(algorithm="gp", start=[{"inner/x": 0.9}]),
    ),
    run_config=options,
).fit()
found = [[r.config["inner"], r.metrics["kind"]] for r in searched]
json.dump([trials, found], open("out.json", "w"), default=str)
"""


def test_tuner_runs_the_trainable_under_asha_and_another_runs_the_searcher(
    machine, tables, request
):
    (machine.folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    process = machine.spawn(
        [sys.executable, "-c", SCRIPT, json.dumps(tables["binary"])],
        HOME=str(machine.folder),
        PYTHONPATH=str(request.config.rootpath),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )
    assert process.wait(280) == 0, machine.log(process)[-3000:]
    trials, searched = json.loads((machine.folder / "out.json").read_text())
    for trial in trials:
        assert trial["cpus"] == 2 and trial["logloss"] == trial["first-logloss"]
        assert trial["second-logloss"] == pytest.approx(trial["rescored"], abs=1e-6)
    fast = [trial["all"] for trial in trials if trial["config"]["eta"] == 0.2]
    slow = [trial["all"] for trial in trials if trial["config"]["eta"] == 0.001]
    # Tune's table may lack the rows from before a trial's failure.
    assert ([5, 10, 15, 20] in fast or [15, 20] in fast) and min(map(len, slow)) < 4
    assert searched[0] == [{"x": 0.9, "fixed": 1}, "int"] and len(searched) == 14
    assert min(abs(inner["x"] - 0.3) for inner, _ in searched) < 0.02
