"""`auto` on a booster's built-in space, with a made-up booster on a virtual clock."""

import math
import random

import numpy as np
import pytest

from coord.boosters.dimensions import ONE_HOT
from coord.client import resolve
from coord.outputs.reports import analysis
from coord.schema import TrialJob, events
from coord.schema.results import TrialResult
from coordinator.search.samplers import surrogate
from tests.support import samples
from tests.support.virtual import Simulation, with_final_stage

pytestmark = pytest.mark.slow

ONE_MODEL = {"final": {"ensemble": 1}}


def value(config, name, default):
    return next((v for key, v in config.items() if key.rpartition(".")[2] == name), default)


def booster(job, seconds_per_round=0.001, reach=10):
    """It is best at 60 leaves, half of the features and a low rate. Leaves and rounds cost time."""
    rate, leaves = value(job.config, "learning_rate", 0.1), value(job.config, "num_leaves", 31)
    share = value(job.config, "feature_fraction", 1)
    needed = round(reach / rate)
    rounds, start = min(needed, job.budget), job.parent.result.rounds if job.parent else 0
    loss = 1 + 0.05 * math.log(leaves / 60) ** 2 + 0.3 * (share - 0.5) ** 2 + 0.2 * rate
    result = TrialResult(
        value=loss + (needed - rounds) / needed,
        rounds=rounds,
        best_round=rounds,
        converged=rounds == needed,
        model=job.id,
    )
    return max(1, rounds - start) * seconds_per_round * (1 + leaves / 60), result


def simulate(table, trainer=booster, slots=2, journals=None, refit_seconds=lambda job: 0, **keys):
    resolved = resolve(ONE_MODEL | {"data": table, **keys})
    train = with_final_stage(resolved.plan, trainer)

    def timed(job):
        seconds, result = train(job)
        return refit_seconds(job) if job.kind == "refit" else seconds, result

    simulation = Simulation(slots, timed, tick=0.02)
    simulation.now = 1
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run()
    if journals is not None:
        journals += simulation.journals.values()
    return state


def done(state):
    return [job for job in state.search_jobs() if job.result]


def test_search_finds_the_optimum_and_ends_on_a_slow_fit_of_it(tables):
    state = simulate(tables["binary"], stop={"seconds": 30})
    best, first = state.best.job, state.jobs[next(iter(state.jobs))].job
    assert first.origin == "portfolio" and first.config
    assert 45 < best.config["num_leaves"] < 80 and 0.35 < best.config["feature_fraction"] < 0.65
    assert best.rung > 0 and best.config["learning_rate"] < first.config["learning_rate"] / 2
    faster = [
        job.job.config["learning_rate"]
        for job in done(state)
        if job.job.config | {"learning_rate": 0} == best.config | {"learning_rate": 0}
    ]
    assert max(faster) > 1.4 * best.config["learning_rate"]


def test_short_study_tries_the_defaults_once_and_second(tables):
    state = simulate(tables["binary"], stop={"seconds": 5})
    assert {job.job.trial for job in done(state) if not job.job.config} == {1}


@pytest.mark.parametrize("seconds_per_round", [0.001, 0.01, 0.03])
def test_search_leaves_time_for_the_refit(tables, seconds_per_round):
    def trainer(job):
        return booster(job, seconds_per_round)

    def refit_seconds(job):
        return 1.25 * trainer(TrialJob(id="", trial=0, config=job.config, budget=job.budget))[0]

    data, journals = {key: tables["binary"][key] for key in ("train", "label")}, []
    state = simulate(data, trainer, 2, journals, refit_seconds, stop={"seconds": 30})
    # A real job ends half a second after the search stops. A simulated one runs on.
    stopped = 0.5 + next(at for at, event in journals[0] if isinstance(event, events.Stopping))
    [trial] = state.member_trials()
    assert 27 < stopped - 1 + trial.refit.seconds < 33


def test_search_leaves_time_to_refit_a_job_that_is_still_running(tables):
    def trainer(job):
        seconds, result = booster(job)
        return 100 if job.trial == 20 else seconds, result

    data = {key: tables["binary"][key] for key in ("train", "label")}
    state = simulate(data, trainer, journals=(journals := []), stop={"seconds": 30})
    stopped = next(at for at, event in journals[0] if isinstance(event, events.Stopping))
    slow = next(job for job in state.search_jobs() if job.job.trial == 20)
    assert stopped - 1 + 1.25 * (stopped + 0.5 - slow.started) == pytest.approx(30, abs=0.1)


def test_report_sets_configurations_beside_their_slower_fits(tables):
    state = simulate(tables["binary"], lambda job: booster(job, 1e-5), stop={"trials": 80})
    (low, high, count, correlation), *_ = analysis.rank_agreement(state)
    assert (low, high) == (0, 1) and count >= 3 and correlation > 0.5


def test_last_fit_is_planned_to_end_in_time(tables):
    state = simulate(tables["binary"], lambda job: booster(job, 0.004), stop={"seconds": 40})
    last = max((job for job in done(state) if job.job.rung), key=lambda job: job.started)
    assert last.started > 28 and 38 < last.finished < 41


def test_job_that_was_still_improving_goes_on_from_its_checkpoint(tables):
    state = simulate(tables["binary"], lambda job: booster(job, 1e-5, 300), stop={"trials": 20})
    assert state.best.job.parent and state.best.result.converged
    rates = [job.job.config["learning_rate"] for job in done(state) if job.job.config]
    assert max(rates) > 1.9 * rates[0]


def test_no_job_waits_in_the_queue_behind_long_ones(tables):
    resolved = resolve(ONE_MODEL | {"data": tables["binary"], "stop": {"seconds": 300}})
    simulation = Simulation(2, lambda job: booster(job, 0.02), tick=0.05)
    simulation.now = 1
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run(until=100)
    assert len(state.open) <= 2 and simulation.busy_seconds > 0.98 * 2 * 99


def test_study_without_a_time_limit_draws_the_same_trials_on_any_machine(tables):
    def configs(speed):
        keys = {"stop": {"trials": 25}, "search": {"max_parallel": 1}}
        rng = random.Random(speed)
        state = simulate(tables["binary"], lambda job: booster(job, speed * rng.random()), **keys)
        return [job.job.config for job in state.search_jobs()]

    assert configs(0.0001) == configs(0.1)


def test_study_of_one_trial_gets_the_best_start_and_a_baseline_beside_it(tables):
    first, baseline, _ = simulate(tables["binary"], stop={"trials": 1}).jobs.values()
    assert first.job.config and baseline.job.kind == "baseline"


def test_leader_goes_on_when_time_would_end_among_the_starting_configurations(tables):
    state = simulate(tables["binary"], lambda job: booster(job, 0.01, 300), stop={"seconds": 110})
    assert state.trials < 7 and any(job.job.parent for job in state.search_jobs())


def test_fixed_learning_rate_is_left_alone(tables):
    state = simulate(tables["binary"], params={"eta": 0.07}, stop={"seconds": 5})
    assert state.trials > 20 and state.baseline.job.id == "0-10800"
    assert not any("learning_rate" in job.job.config for job in done(state))


@pytest.mark.parametrize("resources", [{"gpus": 1}, {"actors": 2}])
def test_jobs_that_are_not_on_one_cpu_keep_to_what_lightgbm_has_there(tables, resources):
    def configs(**keys):
        resolved = resolve(ONE_MODEL | {"data": tables["binary"], "stop": {"trials": 60}, **keys})
        simulation = Simulation(2, with_final_stage(resolved.plan, booster))
        cards = {"resources": {"CPU": 2, "GPU": 2}, "on_gpu": ["lightgbm"]}
        simulation.workers = [simulation.workers[0].model_copy(update=cards)]
        state = simulation.submit(resolved.plan, resolved.settings).state
        simulation.run()
        return {(j.job.config["linear_tree"], j.job.config["max_bin"]) for j in done(state)[8:]}

    assert configs(resources=resources) == {(False, 255)}
    assert len(configs()) > 1


def test_space_is_scaled_to_the_table():
    def space(rows, columns=("age", "spend", "city", "y"), **keys):
        frame = samples.frame("regression", rows, 0)[list(columns)]
        return resolve(ONE_MODEL | {"data": {"train": frame, "label": "y"}, **keys}).plan.space

    assert space(300)["num_leaves"].high < space(20_000)["num_leaves"].high
    assert {"max_bin", "cat_smooth", "linear_tree"} <= space(2000).keys()
    assert not {"max_bin", "cat_smooth"} & space(2000, ("age", "y")).keys()
    assert "linear_tree" not in space(2000, params={"monotone_constraints": [1, 0, 0]})
    far = samples.frame("regression", 2000, 0)
    far.loc[7, "spend"] = 1e300
    assert (
        "linear_tree" not in resolve(ONE_MODEL | {"data": {"train": far, "label": "y"}}).plan.space
    )
    assert "cat_smooth" not in space(2000, params={"max_cat_to_onehot": ONE_HOT})


def test_scores_keep_the_order_of_losses_and_put_failures_last():
    scores = surrogate.scores(np.array([-0.9, -0.91, math.inf, 1e9, -0.905]))
    assert scores[1] < scores[4] < scores[0] < scores[3] == scores[2]
    assert scores[0] - scores[1] > 0.01
    assert not surrogate.scores(np.array([math.inf, math.inf])).any()
