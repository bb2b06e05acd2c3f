"""What holds for every search, with made-up results on a virtual clock."""

import random
from functools import cache

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from coord.client import resolve
from coord.sampling.space import identity
from coord.schema import RefitResult, SelectionJob, TrialJob, TrialResult, events
from coord.schema.plan import Parts, Settings
from coord.schema.spec import Resources, Stop
from coordinator.search import ALGORITHMS, PROMOTIONS, configs
from tests.support import samples, trials
from tests.support.virtual import Simulation, model_of

ONE_MODEL = {"final": {"ensemble": 1}}
TWO_BOOSTERS = {"model": ["xgboost", "lightgbm"]}
BOOSTER_STUDIES = {
    "rate": ONE_MODEL,
    "rate, few rounds": ONE_MODEL | {"model": "xgboost", "search": {"max_budget": 9}},
    "rate, two boosters": ONE_MODEL | TWO_BOOSTERS | {"search": {"max_budget": 300}},
    "rounds": ONE_MODEL | {"search": {"algorithm": "asha"}},
    "rows": ONE_MODEL,
    "folds": {},
    "folds, by time": {},
}
SEARCHES = [*sorted(set(ALGORITHMS) - {"none"}), *BOOSTER_STUDIES]
# These keep a fitted model between draws. A restart fits it again, and may then draw otherwise.
KEEP_A_MODEL = ("auto", "bohb", "bo_kde", "gp")


def booster_plan(name, **keys):
    data = {"train": samples.frame("binary", 4000, 0).assign(day=range(4000)), "label": "y"}
    if name == "folds, by time":
        data["time"] = "day"
    plan = resolve({"data": data} | BOOSTER_STUDIES[name] | keys).plan
    if name != "rows":
        return plan
    sizes = {"train": 8_000_000, "valid": 2_000_000}
    parts = Parts(folder="0" * 64, content="0" * 64, sizes=sizes, sampled=100_000)
    large = plan.training.data.model_copy(update={"rows": sizes["train"], "parts": parts})
    training = plan.training.model_copy(update={"data": large})
    return plan.model_copy(update={"training": training, "promotion": "rows"})


@cache
def plan_of(name):
    if name in BOOSTER_STUDIES:
        return booster_plan(name)
    study = trials.study(name, {})
    study["search"] |= {"grid": {"points": 20}, "gp": {"initial_trials": 4}}.get(name, {})
    return resolve(study).plan


class Run:
    """A study in which one job in ten fails. `files` has the jobs that have not been let go."""

    def __init__(self, plan, slots=2, seed=0):
        self.plan = plan
        self.seed = seed
        self.files = set()
        self.simulation = Simulation(slots, self.train)

    def train(self, job):
        rng = random.Random(f"{self.seed} {job.id}")
        self.files.add(job.id)
        if isinstance(job, SelectionJob):
            offered = [candidate.trial for candidate in job.candidates]
            return 0.02, model_of(self.plan, job, offered[: min(3, self.plan.members.most)], 1)
        if job.kind == "refit":
            return 1, RefitResult(model=job.id, rounds=job.budget)
        assert not job.parent or job.parent.result.model in self.files
        rounds = min(job.budget, rng.choice([100, 2000]))
        result = TrialResult(
            value=rng.random(),
            model=job.id,
            rounds=rounds,
            best_round=rounds,
            converged=rounds < job.budget,
        )
        has_failed = job.trial and rng.random() < 0.1
        return rng.uniform(0.1, 3), None if has_failed else result

    def finish(self, study_settings, restart_odds=0):
        rng = random.Random(self.seed)
        signature = self.simulation.submit(self.plan, study_settings).state.signature
        while self.simulation.step():
            self.files -= set(self.simulation.studies[signature].take_spent())
            if rng.random() < restart_odds:
                self.simulation.restart()
        return self.simulation.studies[signature].state

    def jobs(self):
        [journal] = self.simulation.journals.values()
        return [event.job for _, event in journal if isinstance(event, events.Queued)]


def assert_is_in_space(config, space):
    features_off = {name: space[name].middle for name in space if name.startswith("features.")}
    whole = features_off | config  # A job leaves out the features that are off.
    for name, dimension in space.items():
        is_active = all(whole.get(parent) in values for parent, values in dimension.when.items())
        if name not in config:
            assert not is_active or name in features_off
        elif dimension.values:
            assert is_active and config[name] in dimension.values
        else:
            assert is_active and dimension.low <= config[name] <= dimension.high


def test_every_promotion_rule_has_a_study_here():
    assert {plan_of(name).promotion for name in BOOSTER_STUDIES} == set(PROMOTIONS)


@pytest.mark.parametrize("name", SEARCHES)
@settings(max_examples=6)
@example(seed=125, slots=1, count=11, seconds=None)  # Two families of rows grow alike.
@given(
    seed=st.integers(0, 999),
    slots=st.integers(1, 9),
    count=st.integers(1, 40),
    seconds=st.sampled_from([None, 9999]),
)
def test_restarts_and_failures_lose_no_trial_and_repeat_no_job(name, seed, slots, count, seconds):
    if name == "gp":  # Each of its draws fits a model.
        count = 1 + count // 8
    limits = count, count + seed % (1 + count // 2)  # The second submit may raise the limit.
    plan = plan_of(name)

    def run_with(restart_odds):
        run = Run(plan, slots, seed)
        for limit in limits:
            stop = Stop(trials=limit, seconds=seconds, on_error=99)
            state = run.finish(Settings(stop=stop), restart_odds)
        return run, state

    run, state = run_with(restart_odds=0.05)
    assert state.phase == "finished"
    if name == "rows":
        assert state.trials == limits[-1] or "no larger fit" in state.ended.reason
    else:
        assert state.trials == limits[-1]
    assert {job.state for job in state.jobs.values()} <= {"done", "failed"}

    jobs = [job for job in run.jobs() if isinstance(job, TrialJob)]
    distinct = {(identity(job.config), job.budget, job.rows, job.fold) for job in jobs}
    assert len(distinct) == len(jobs)
    for job in jobs:
        if job.config:
            assert_is_in_space(job.config, plan.space)
        if job.parent:
            assert state.jobs[f"{job.trial}-{job.parent.budget}"].result
    if name in BOOSTER_STUDIES:
        assert {model.job for model in state.model.models} <= run.files
    if name.startswith(("rate", "rounds")):
        assert state.baseline
    if name not in KEEP_A_MODEL:
        assert run.jobs() == run_with(restart_odds=0)[0].jobs()


@pytest.mark.parametrize("name", ["rate", "rows", "folds"])
def test_starts_that_differ_only_in_their_rate_are_all_tried_first(name):
    start = [{"learning_rate": 0.05}, {"learning_rate": 0.1}]
    run = Run(booster_plan(name, search={"start": start}), slots=1)
    state = run.finish(Settings(stop=Stop(trials=5, on_error=99)))
    first_jobs = [trial.first_job for trial in state.candidates.trials.values()]
    assert [job.config["learning_rate"] for job in first_jobs[:2]] == [0.05, 0.1]
    assert [job.origin for job in first_jobs[:3]] == ["user", "user", "portfolio"]


def test_start_that_is_adapted_to_the_device_is_tried_once():
    plan = plan_of("folds")
    assert any(config.get("max_bin") == 1023 for config in plan.portfolio)
    state = Run(plan).finish(Settings(stop=Stop(trials=8), resources=Resources(actors=2)))
    first_jobs = [trial.first_job for trial in state.candidates.trials.values()]
    started = [job.config for job in first_jobs if job.origin == "portfolio" and job.config]
    assert len({configs.family(config) for config in started}) == len(started) >= 5
    assert {config["max_bin"] for config in started} == {255}


def test_untuned_booster_runs_once_when_a_time_limit_gives_way_to_trials():
    run = Run(plan_of("rate"), slots=1)
    run.finish(Settings(stop=Stop(seconds=999, trials=3, on_error=99)))
    run.finish(Settings(stop=Stop(trials=12, on_error=99)))
    assert [job.trial for job in run.jobs() if job.kind == "search" and not job.config] == [1]
