"""Networks and forests join a default blend where the workers can train them, and there is time."""

from functools import partial

import pytest

from coord.backend import Need, fleet
from coord.backend.broker import Message
from coord.client import resolve
from coord.schema import RefitResult, SelectionJob, TrialResult
from coord.schema.recipes import Wanted
from tests.support import samples
from tests.support.virtual import Simulation, model_of

PLAIN = ["lightgbm", "xgboost"]
WITH_NETS, WITH_FORESTS = [*PLAIN, "mlp"], [*PLAIN, "forest"]


def study(task="binary", **keys):
    return resolve({"data": {"train": samples.frame(task, 8000, 0), "label": "y"}} | keys)


@pytest.fixture(scope="module")
def default():
    return study()


def train(plan, job):
    """Every selection takes the first trial, and the first network."""
    if isinstance(job, SelectionJob):
        networks = [one.trial for one in job.candidates if one.config.get("model") == "mlp"]
        return 0.02, model_of(plan, job, [job.candidates[0].trial, *networks[:1]], value=1)
    if job.kind == "refit":
        return 0.3, RefitResult(model=job.id, rounds=job.budget)
    value = 0.9 if job.config.get("model") == "mlp" else 1
    return 0.3, TrialResult(value=value, model=job.id, rounds=100, best_round=80, converged=True)


def submitted(resolved, boosters, slots=2, **stop):
    simulation = Simulation(slots, partial(train, resolved.plan), tick=0.02, boosters=boosters)
    simulation.now = 1
    settings = resolved.with_settings(stop=resolved.settings.stop.model_copy(update=stop)).settings
    return simulation, simulation.submit(resolved.plan, settings).state


def configs(resolved, boosters, slots=2, **stop):
    simulation, state = submitted(resolved, boosters, slots, **stop)
    simulation.run()
    assert state.phase == "finished"
    return [trial.first_job.config for trial in state.candidates.trials.values()]


def training_jobs(state):
    return [job for job in state.jobs.values() if not isinstance(job.job, SelectionJob)]


def networks(configs):
    return [config for config in configs if config.get("model") == "mlp"]


def test_networks_come_between_the_trees_that_a_plain_install_tries(default):
    plain, mixed = (configs(default, boosters, trials=18) for boosters in (PLAIN, WITH_NETS))
    assert not networks(plain) and len(networks(mixed)) == 3
    assert [config for config in mixed if config not in networks(mixed)] == plain[:15]


def test_best_trial_is_one_whose_parameters_the_booster_takes(default):
    simulation, state = submitted(default, WITH_NETS, trials=6)
    simulation.run()
    assert networks(trial.first_job.config for trial in state.candidates.ranked()[:1])
    assert not networks([state.best.job.config])


def test_network_that_is_a_member_is_varied_within_its_own_parameters(default):
    tried = configs(default, WITH_NETS, trials=50)
    drawn = networks(tried[len(default.plan.portfolio) :])
    assert len(drawn) > 5
    for config in drawn:
        assert all(name.startswith(("model", "mlp.", "features.")) for name in config)


@pytest.mark.parametrize(
    ("slots", "seconds", "most_heads"), [(2, 10, 0), (2, 30, 1), (8, 30, 8), (2, 200, 8)]
)
def test_more_slots_or_seconds_buy_larger_networks(default, slots, seconds, most_heads):
    tried = networks(configs(default, WITH_NETS, slots, seconds=seconds, trials=22))
    assert max((config["mlp.heads"] for config in tried), default=0) == most_heads


def test_study_ends_if_its_workers_lose_the_library(default):
    simulation, state = submitted(default, WITH_NETS, trials=12)
    while not networks(trial.first_job.config for trial in state.member_trials()):
        assert simulation.step()
    simulation.workers = [simulation.workers[0].model_copy(update={"boosters": PLAIN})]
    queued = set(state.jobs)
    simulation.run()
    later = [job.job.config for job in training_jobs(state) if job.job.id not in queued]
    assert state.phase == "finished" and later and not networks(later)


def test_only_a_worker_with_the_library_takes_a_networks_job(default):
    simulation, state = submitted(default, WITH_NETS, trials=6)
    simulation.run()
    [full] = simulation.workers
    bare = full.model_copy(update={"boosters": PLAIN})
    plan, settings = default.plan, default.settings
    for job in training_jobs(state):
        need = Need.of(plan, settings, Message.about(state, job).config)
        assert need.capacity(full) and bool(need.capacity(bare)) != bool(networks([job.job.config]))
    assert fleet.obstacle(plan, settings, [bare]) is None
    assert fleet.lacking(plan, settings, [full, bare]) == {"mlp", "forest"}

    started = study(search={"start": [{"model": "mlp"}]})
    assert "coord[nets]" in fleet.obstacle(started.plan, started.settings, [bare]).message


@pytest.mark.parametrize(
    "keys",
    [
        {"metric": "mae"},
        {"model": "lightgbm", "final": {"ensemble": "auto"}},
        {"params": {"monotone_constraints": {"age": 1}}, "final": {"ensemble": "auto"}},
        {"final": {"ensemble": 1}},
    ],
)
def test_no_network_joins_a_study_whose_keys_it_could_not_obey(keys):
    assert list(study("regression", **keys).plan.training.boosters) == ["lightgbm"]


def forests(configs):
    return [config for config in configs if config.get("model") == "forest"]


def test_forests_join_where_there_is_time(default):
    short, long = (configs(default, WITH_FORESTS, seconds=time, trials=16) for time in (5, 60))
    assert forests(long) and not forests(short)


def test_forest_that_is_a_member_never_gets_a_model_to_start_from():
    resolved = study(search={"start": [{"model": "forest"}]})
    tried = forests(configs(resolved, WITH_FORESTS, trials=60))
    assert len(tried) > 10
    assert not any(Wanted.of(config).has_start for config in tried)


def test_no_forest_joins_for_numbers_or_with_a_margin():
    assert study("regression").plan.training.optional == ["mlp"]
    table = samples.frame("binary", 500, 0).assign(m=0.1)
    with_margin = resolve({"data": {"train": table, "label": "y", "margin": "m"}})
    assert with_margin.plan.training.optional == ["mlp"]
