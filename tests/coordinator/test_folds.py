"""The search for a blend, on a virtual clock, with made-up results."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pytest

from coord.client import resolve
from coord.planning import booster_plan
from coord.schema import RefitResult, SelectionJob, TrialResult
from coord.state import views
from tests.support import samples
from tests.support.virtual import Simulation, model_of

USEFUL = 2, 3, 5


@pytest.fixture(scope="module")
def plans():
    frame = samples.frame("binary", 16_000, 0).assign(day=range(16_000))
    data = {"train": frame, "label": "y"}
    return {"folds": resolve({"data": data}), "time": resolve({"data": data | {"time": "day"}})}


def trainer(seconds=0.5, fails=(), gain=0.0):
    def train(plan, job):
        if isinstance(job, SelectionJob):
            offered = [one.trial for one in job.candidates]
            chosen = [trial for trial in offered if trial in USEFUL] or offered[:1]
            return 0.02, model_of(plan, job, chosen, value=1 - gain * min(60, max(offered)))
        if job.kind == "refit":
            return seconds, RefitResult(model=job.id, rounds=job.budget)
        result = TrialResult(value=1, model=job.id, rounds=100, best_round=80, converged=True)
        return seconds, None if (job.trial, job.fold) in fails else result

    return train


def simulate(resolved, train, slots=2, reading=0, **stop):
    simulation = Simulation(slots, partial(train, resolved.plan), tick=0.02)
    simulation.now = 1
    settings = resolved.with_settings(stop=resolved.settings.stop.model_copy(update=stop)).settings
    return simulation, simulation.submit(resolved.plan, settings, reading)


def folds(state):
    return Counter(job.job.trial for job in state.search_jobs() if job.result)


def test_only_trials_that_the_blend_uses_get_all_folds(plans):
    simulation, scheduler = simulate(plans["folds"], trainer(), trials=12)
    simulation.run()
    done = folds(scheduler.state)
    assert [done[trial] for trial in USEFUL] == [8, 8, 8]
    assert [done[trial] for trial in (4, *range(6, 12))] == [1] * 7
    assert set(scheduler.take_spent()) >= {"4-fold0", "6-fold0"}


@pytest.mark.parametrize("kind", ["folds", "time"])
@pytest.mark.parametrize("seconds", [0.1, 1, 4])
def test_blend_and_refits_end_inside_the_time_and_use_most_of_it(plans, kind, seconds):
    simulation, scheduler = simulate(plans[kind], trainer(seconds), seconds=60)
    simulation.run()
    state = scheduler.state
    assert state.ended.reason == "reached stop.seconds (60)"
    assert 48 < simulation.now - 1 <= 60.1 and simulation.busy_seconds > 90
    are_refits = {model.is_refit for model in state.model.models}
    assert are_refits == ({True} if kind == "time" else {True, False})


def refits(state):
    return {job.job.trial: job for job in state.jobs.values() if job.job.kind == "refit"}


def by_rounds(plan, job):
    """A fold trains 100 rounds on seven eighths of the rows, in half a second."""
    seconds, result = trainer()(plan, job)
    if job.kind == "refit":
        seconds *= job.budget / 100 * 8 / 7
    return seconds, result


@pytest.mark.parametrize("slots", [1, 2, 5])
@pytest.mark.parametrize("seconds", [12, 60])
def test_refits_are_as_slow_as_the_time_allows(plans, slots, seconds):
    simulation, scheduler = simulate(plans["folds"], by_rounds, slots, seconds=seconds)
    simulation.run()
    state = scheduler.state
    assert simulation.now - 1 <= seconds
    for trial in state.member_trials():
        job, rate = trial.refit.job, trial.first_job.config["learning_rate"]
        assert job.budget * job.config["learning_rate"] == pytest.approx(88 * rate, rel=0.02)
        if seconds * slots >= 120:
            assert job.config["learning_rate"] == pytest.approx(max(0.025, rate / 3), rel=0.01)


def by_rate(reach):
    """A fold needs `reach` over its learning rate in rounds, at 2 ms each."""

    def train(plan, job):
        seconds, result = trainer()(plan, job)
        if job.kind != "search":
            return seconds, result
        rounds = round(reach / job.config.get("learning_rate", 0.1))
        return 0.002 * rounds, result.model_copy(update={"rounds": rounds, "best_round": rounds})

    return train


@pytest.mark.parametrize(
    ("slots", "seconds", "reach", "rate"),
    [
        (2, 30, 20, 20 * 0.002 * 110 / 60),  # 110 folds fill the time.
        (2, 80, 20, 0.035),
        (2, 400, 20, 0.035 / (800 / (160 * 20 * 0.002 / 0.035)) ** 0.5),
        (64, 20, 40, 40 * 0.002 / 2),  # A fold takes a tenth of the time.
        (64, 600, 20, 0.01),
        (64, 600, 100, 100 / 5000),  # A fold has 5,000 trees.
    ],
)
def test_more_slots_and_seconds_lower_the_learning_rate(plans, slots, seconds, reach, rate):
    simulation, scheduler = simulate(plans["folds"], by_rate(reach), slots, seconds=seconds)
    simulation.workers = [simulation.workers[0].model_copy(update={"boosters": ["lightgbm"]})]
    while scheduler.state.trials < 25 + slots and simulation.step():
        pass
    last = max(scheduler.state.search_jobs(), key=lambda job: job.job.trial)
    assert last.job.config["learning_rate"] == pytest.approx(rate, rel=0.02)


def test_long_search_allows_more_members_and_keeps_the_blend_from_before_its_draws(plans):
    def newest_is_best(plan, job):
        if not isinstance(job, SelectionJob):
            return trainer()(plan, job)
        return 0.02, model_of(plan, job, [max(one.trial for one in job.candidates)], value=1)

    simulation, scheduler = simulate(plans["folds"], newest_is_best, trials=70)
    simulation.run()
    selections = scheduler.state.selections
    undrawn = [one for one in selections if not any(c.is_drawn for c in one.job.candidates)]
    [member] = undrawn[-1].result.members
    last = selections[-1].job
    kept = {one.trial for one in last.candidates if not one.is_drawn}
    candidates = scheduler.state.candidates
    assert kept == {candidates.untuned.number, candidates.best().number, member.trial}
    assert (undrawn[-1].job.extra_members, last.extra_members) == (0, 3)


def with_rows(resolved, rows):
    training = resolved.plan.training
    data = training.data.model_copy(update={"rows": rows})
    plan = resolved.plan.model_copy(update={"training": training.model_copy(update={"data": data})})
    return replace(resolved, plan=plan)


@pytest.mark.parametrize(("slots", "is_run"), [(2, False), (64, True)])
def test_untuned_booster_is_left_out_where_it_would_take_much_of_the_time(plans, slots, is_run):
    long_table = with_rows(plans["folds"], 3_000_000)
    simulation, scheduler = simulate(long_table, trainer(40), slots, seconds=100)
    simulation.run()
    configs = [job.job.config for job in scheduler.state.search_jobs()]
    assert len(configs) >= 2 and ({} in configs) == is_run


@pytest.mark.parametrize(("fold_seconds", "trials"), [(33, 4), (45, 2)])
def test_idle_slot_starts_a_long_fold_that_has_half_of_its_time(plans, fold_seconds, trials):
    long_table = with_rows(plans["folds"], 3_000_000)
    simulation, scheduler = simulate(long_table, trainer(fold_seconds), seconds=60)
    simulation.run()
    assert scheduler.state.trials == trials


@pytest.mark.parametrize(("seconds", "are_refits"), [(40, {False}), (1000, {True, False})])
def test_long_table_with_a_holdout_is_refitted_only_if_there_is_time(
    monkeypatch, seconds, are_refits
):
    monkeypatch.setattr(booster_plan, "MOST_REFIT_CELLS", 1000)
    data = {"train": samples.frame("binary", 2000, 0), "label": "y", "holdout": 0.2}
    simulation, scheduler = simulate(resolve({"data": data}), trainer(35), seconds=seconds)
    simulation.run()
    state = scheduler.state
    assert {model.is_refit for model in state.model.models} == are_refits


def test_refit_counts_as_five_folds(plans):
    simulation, scheduler = simulate(plans["folds"], by_rounds, trials=8)
    simulation.run()
    shares = [[part.share for part in member.parts] for member in scheduler.state.model.members]
    assert shares == [pytest.approx([5 / 13] + [1 / 13] * 8)] * 3


@pytest.mark.parametrize(("share", "ships"), [(0.5, False), (0.9, True)])
def test_refit_that_time_cuts_short_ships_only_if_it_is_nearly_whole(plans, share, ships):
    def train(plan, job):
        seconds, result = by_rounds(plan, job)
        cut = {"cut": True, "rounds": round(share * job.budget)} if job.kind == "refit" else {}
        return seconds, result.model_copy(update=cut)

    simulation, scheduler = simulate(plans["folds"], train, trials=8)
    simulation.run()
    assert [member.is_refitted for member in scheduler.state.model.members] == [ships] * 3


@pytest.mark.parametrize("cut_folds", [{7}, {6, 7}, {3}, {1, 4}])
def test_folds_that_time_cut_short_are_trained_again_and_never_ship(plans, cut_folds):
    cut_jobs = {f"2-fold{fold}" for fold in cut_folds}
    offered = set()

    def train(plan, job):
        seconds, result = by_rounds(plan, job)
        if isinstance(job, SelectionJob):
            offered.update(model.job for one in job.candidates for model in one.scored)
        if job.id in cut_jobs:
            result = result.model_copy(update={"cut": True, "rounds": 3, "best_round": 3})
        return seconds, result

    simulation, scheduler = simulate(plans["folds"], train, trials=8)
    simulation.run()
    assert not offered & cut_jobs
    assert [result.rounds for result in scheduler.state.candidates.trials[2].results] == [100] * 8


def test_refit_false_leaves_the_refits_out():
    data = {"train": samples.frame("binary", 400, 0), "label": "y"}
    resolved = resolve({"data": data, "final": {"refit": False}})
    simulation, scheduler = simulate(resolved, by_rounds, trials=8)
    simulation.run()
    assert scheduler.state.phase == "finished" and not refits(scheduler.state)


@pytest.mark.parametrize(("reading", "left"), [(1, 9), (4, 6), (30, 5)])
def test_reading_the_table_takes_up_to_half_of_the_time(plans, reading, left):
    simulation, _ = simulate(plans["folds"], trainer(0.1), reading=reading, seconds=10)
    simulation.run()
    assert left - 1.5 < simulation.now - 1 <= left + 0.1


def test_study_with_no_limit_goes_on_for_as_long_as_trials_help(plans):
    def trials(gain):
        simulation, scheduler = simulate(plans["folds"], trainer(gain=gain))
        simulation.run()
        assert "more time stopped helping" in scheduler.state.ended.reason
        return scheduler.state.trials

    assert trials(0) < 30 and 90 < trials(0.002) < 140


@pytest.mark.parametrize(("gain", "said"), [(0, "under 0.2%"), (0.001, "about 3.")])
def test_outlook_is_what_the_second_half_of_the_work_gained(plans, gain, said):
    def train(plan, job):
        """Each second lowers the loss by `gain`."""
        seconds, result = trainer()(plan, job)
        if isinstance(job, SelectionJob):
            result = result.model_copy(update={"folds": [1 - gain * simulation.now]})
        return seconds, result

    simulation, scheduler = simulate(plans["folds"], train, seconds=64)
    simulation.run()
    assert said in views.summary(scheduler.state, simulation.now).outlook


def test_luck_of_the_draws_neither_prolongs_a_study_nor_raises_its_outlook(plans):
    def train(plan, job):
        """The loss falls with every trial, and all of that is luck."""
        seconds, result = trainer(gain=0.002)(plan, job)
        if isinstance(job, SelectionJob):
            gain = 0.002 * max(candidate.trial for candidate in job.candidates)
            update = {"folds": [1 - gain] * len(result.folds), "luck": gain}
            result = result.model_copy(update=update)
        return seconds, result

    simulation, scheduler = simulate(plans["folds"], train)
    simulation.run()
    assert scheduler.state.trials < 30
    assert views.summary(scheduler.state, simulation.now).tenfold_gain == 0


def test_target_ends_the_search_after_the_refits(plans):
    simulation, scheduler = simulate(plans["time"], trainer(gain=0.01), target=0.9)
    simulation.run()
    assert scheduler.state.ended.reason == "reached stop.target (0.9)"
    assert [member.is_refitted for member in scheduler.state.model.members] == [True] * 3
