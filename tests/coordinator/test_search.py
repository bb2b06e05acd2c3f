import math
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from hpbandster.core.result import logged_results_to_HBS_result

from coord.client import resolve
from coord.outputs import hpbandster_log
from coord.sampling.density import Density
from coord.sampling.space import Space
from coord.schema import TrialResult
from coord.schema.spec import Dimension
from coordinator.search import ALGORITHMS
from tests.support import black_box, trials
from tests.support.virtual import Simulation, with_final_stage

every_algorithm = pytest.mark.parametrize("algorithm", sorted(set(ALGORITHMS) - {"none"}))


def bowl(job):
    return 1 + job.config["x"], TrialResult(value=trials.loss(job.config, job.budget))


def study(algorithm, stop=None, search=None, **keys):
    spec = trials.study(algorithm, stop or {}) | keys
    spec["search"] |= {"grid": {"points": 20}, "gp": {"initial_trials": 4}}.get(algorithm, {})
    spec["search"] |= search or {}
    resolved = resolve(spec)
    return resolved.plan, resolved.settings


def simulate(*arguments, slots=4, trainer=bowl, **keys):
    simulation = Simulation(slots, trainer)
    scheduler = simulation.submit(*study(*arguments, **keys))
    simulation.run()
    return scheduler.state


def by_rung(state):
    rungs = defaultdict(list)
    for job in state.search_jobs():
        rungs[job.job.bracket, job.job.budget].append(job)
    return rungs


@pytest.mark.parametrize("direction", ["min", "max"])
def test_hyperband_makes_hpbandsters_brackets_and_promotes_the_best_third(direction):
    search = {"min_budget": 1, "max_budget": 81, "eta": 3, "iterations": 5}
    rungs = by_rung(simulate("hyperband", search=search, direction=direction))
    sizes = [[len(rungs[b, budget]) for budget in (1, 3, 9, 27, 81)] for b in range(5)]
    assert sizes == [
        [81, 27, 9, 3, 1],
        [0, 27, 9, 3, 1],
        [0, 0, 9, 3, 1],
        [0, 0, 0, 6, 2],
        [0, 0, 0, 0, 5],
    ]
    for (bracket, budget), jobs in list(rungs.items()):
        if jobs and budget < 81:
            ranked = sorted(jobs, key=lambda job: job.result.value, reverse=direction == "max")
            promoted = {job.job.trial for job in rungs[bracket, budget * 3]}
            assert promoted == {job.job.trial for job in ranked[: len(jobs) // 3]}


def test_budgets_1_to_243_keep_all_six_rungs():
    plan, _ = study("hyperband", search={"min_budget": 1, "max_budget": 243})
    assert plan.search.budgets == [1, 3, 9, 27, 81, 243]


def test_failed_trials_are_not_promoted_or_replaced():
    def mostly_fail(job):
        return 1, bowl(job)[1] if job.trial < 2 else None

    state = simulate("hyperband", search={"iterations": 1}, trainer=mostly_fail)
    assert state.trials == 27
    assert {job.job.trial for job in by_rung(state)[0, 3]} == {0, 1}


def test_bracket_cut_short_by_stop_trials_still_promotes_its_best():
    rungs = by_rung(simulate("hyperband", {"trials": 10}))
    assert [len(rungs[0, budget]) for budget in (1, 3, 9, 27)] == [10, 3, 1, 1]


@pytest.mark.parametrize("algorithm", ["bohb", "auto", "bo_kde"])
def test_model_picks_occur_and_beat_random_ones(algorithm):
    losses = defaultdict(list)
    for job in simulate(algorithm, {"trials": 150}).search_jobs():
        if not job.job.parent:
            losses[job.job.origin].append(trials.loss(job.job.config, math.inf))
    assert len(losses["model"]) > 70
    assert np.median(losses["model"]) < np.median(losses["random"]) / 3


def test_gp_closes_in_on_the_optimum_and_spreads_its_running_jobs():
    jobs = simulate(
        "gp", {"trials": 30}, slots=6, trainer=lambda job: (1, bowl(job)[1])
    ).search_jobs()
    assert min(trials.loss(job.job.config, math.inf) for job in jobs) < 1e-3
    batch = np.array(
        [list(job.job.config.values()) for job in jobs if job.job.origin == "model"][:5]
    )
    assert np.linalg.norm(batch[:, None] - batch, axis=2)[np.triu_indices(5, 1)].min() > 0.01


def test_bo_kde_does_not_close_in_on_its_first_good_points():
    assert np.mean([black_box.gap("Branin", "bo_kde", seed) for seed in range(100, 106)]) < 0.45


def test_none_runs_the_fixed_params_once(tables):
    resolved = resolve(
        {"data": tables["binary"], "params": {"eta": 0.2}, "search": {"algorithm": "none"}}
    )
    simulation = Simulation(
        3, with_final_stage(resolved.plan, lambda job: (1, TrialResult(value=1)))
    )
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run()
    assert list(state.jobs) == ["0-2700", "final-0"] and state.best is state.baseline
    assert state.ended.reason == "ran the fixed params once"


def test_hpbandster_reads_the_export_of_a_booster_whose_best_stopped_early(tables, tmp_path):
    resolved = resolve(
        {"data": tables["binary"], "metric": "auc", "search": {"algorithm": "hb", "iterations": 1}}
    )

    def train(job):
        return 1, TrialResult(value=(job.trial or 0) / 99 / job.budget)

    simulation = Simulation(3, with_final_stage(resolved.plan, train))
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run()
    for name, content in hpbandster_log.files(state).items():
        (tmp_path / name).write_bytes(content)
    assert state.best.job.budget == 100
    assert logged_results_to_HBS_result(tmp_path).get_incumbent_id() == (0, 0, 26)


def test_initial_trials_are_random():
    jobs = simulate("bohb", {"trials": 60}, {"initial_trials": 40}).search_jobs()
    assert min(job.job.trial for job in jobs if job.job.origin == "model") in range(40, 46)


def test_density_equals_that_of_hpbandsters_own_model():
    space = Space(
        {
            "a": Dimension(type="float", low=0, high=1),
            "b": Dimension(type="choice", values=["p", "q", "r"]),
            "c": Dimension(type="int", low=1, high=500, log=True),
        }
    )
    rng = np.random.default_rng(0)
    vectors = space.sample(rng, 80)
    density = Density(space, vectors, vectors[:, 0], rng)
    points = density.candidates(rng)
    assert density.good.data[:, 0].max() < density.bad.data[:, 0].min()
    for kde in density.good, density.bad:
        assert np.exp(density.log_density(kde, points)) == pytest.approx(kde.pdf(points), rel=1e-6)


def test_search_leaves_numpys_global_generator_alone():
    before = np.random.get_state()[1].copy(), np.random.get_state()[2]
    simulate("bohb", {"trials": 40})
    assert (np.random.get_state()[1] == before[0]).all() and np.random.get_state()[2] == before[1]


@every_algorithm
def test_small_discrete_space_ends_with_each_configuration_tried_once(algorithm):
    space = {
        "x": {"type": "choice", "values": [0, 0.5, 1]},
        "y": {"type": "int", "low": 1, "high": 4},
    }
    state = simulate(algorithm, {"trials": 100}, space=space)
    runs = Counter((str(job.job.config), job.job.budget) for job in state.search_jobs())
    assert (state.trials, max(runs.values())) == (12, 1)
    assert state.ended.reason == "tried every configuration in the space"


@every_algorithm
def test_every_configuration_obeys_its_ranges_and_conditions(algorithm):
    space = {
        "x": {"type": "float", "low": 0.001, "high": 1, "log": True},
        "y": {"type": "int", "low": -2, "high": 9},
        "kind": {"type": "choice", "values": ["a", None, [1, 2]]},
        "depth": {"type": "int", "low": 1, "high": 64, "log": True, "when": {"kind": ["a"]}},
    }
    for job in simulate(algorithm, {"trials": 80}, space=space).search_jobs():
        config = job.job.config
        assert 0.001 <= config["x"] <= 1 and config["y"] in range(-2, 10)
        assert ("depth" in config) == (config["kind"] == "a")
        assert config.get("depth", 1) in range(1, 65)


def test_raising_seconds_runs_the_jobs_that_the_stop_cancelled():
    simulation = Simulation(2, bowl, tick=0.01)
    state = simulation.submit(*study("hyperband", {"seconds": 5}, {"iterations": 1})).state
    simulation.run()
    assert state.counts()["cancelled"] == 1
    simulation.submit(*study("hyperband", {"seconds": 500}, {"iterations": 1}))
    simulation.run()
    assert state.counts() == {
        **{"trials": 27, "done": 40},
        **dict.fromkeys(("queued", "running", "failed", "cancelled"), 0),
    }


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        ({"target": 0.1}, "stop.target"),
        ({"patience": 5}, "stop.patience"),
        ({"seconds": 9}, "stop.seconds"),
        ({"trials": 7}, "stop.trials"),
    ],
)
def test_stop_rule_is_recorded(stop, reason):
    state = simulate("random", stop)
    assert state.phase == "finished" and reason in state.ended.reason


@pytest.mark.parametrize(("on_error", "failures"), [("continue", 5), ("stop", 1), (3, 3)])
def test_study_whose_jobs_fail_stops_and_runs_them_again_when_resubmitted(on_error, failures):
    simulation = Simulation(1, lambda job: (1, None))
    submitted = study("bohb", {"trials": 9, "on_error": on_error})
    state = simulation.submit(*submitted).state
    simulation.run()
    assert state.ended.reason == f"{failures} job(s) failed. The last said: it failed"
    simulation.trainer = bowl
    simulation.submit(*submitted)
    simulation.run()
    assert (state.phase, state.trials, state.counts()["failed"]) == ("finished", 9, 0)


def test_auto_keeps_every_slot_busy():
    simulation = Simulation(50, bowl, tick=0.05)
    simulation.submit(*study("auto", {"seconds": 100}))
    simulation.run(until=20)
    assert simulation.busy_seconds / 50 / simulation.now > 0.97


def test_small_study_does_not_wait_behind_a_large_one():
    simulation = Simulation(8, lambda job: (1, bowl(job)[1]))
    large = simulation.submit(*study("hyperband", {"trials": 5000}, {"max_budget": 2187})).state
    simulation.run(until=5)
    small = simulation.submit(*study("random", {"trials": 12})).state
    simulation.run(until=11)
    assert (small.phase, large.phase) == ("finished", "running")


def test_max_parallel_bounds_the_jobs_at_once():
    simulation = Simulation(8, lambda job: (1, bowl(job)[1]))
    simulation.submit(*study("random", {"trials": 12}, {"max_parallel": 3}))
    simulation.run()
    assert simulation.now == 4


@pytest.mark.parametrize("algorithm", ["auto", "hyperband"])
def test_checkpoints_go_once_nothing_can_use_them(tables, algorithm):
    rng, kept = random.Random(0), set()

    def train(job):
        assert not job.parent or job.parent.result.model in kept
        kept.add(job.id)
        return 1, TrialResult(value=rng.random(), model=job.id)

    spec = {"data": tables["binary"], "search": {"algorithm": algorithm, "iterations": 12}}
    resolved = resolve(spec)
    simulation = Simulation(3, with_final_stage(resolved.plan, train))
    scheduler = simulation.submit(resolved.plan, resolved.settings)
    while simulation.step():
        kept -= set(scheduler.take_spent())
    state = scheduler.state
    needed = {state.best.job.id}
    assert needed <= kept
    # A ladder keeps the upper part of each rung, which a higher limit may yet promote.
    assert len(kept - needed) <= (len(state.jobs) / 4 if algorithm == "auto" else 0)
