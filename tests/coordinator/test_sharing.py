"""Owners, priorities, quotas and several pools, on the virtual clock."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coord.backend import demand, fleet
from coord.client import resolve
from coord.errors import InputError
from coord.schema import TrialResult, events
from coordinator.scheduler import has_died_too_often
from tests.coordinator.test_optional_kinds import WITH_NETS, study, submitted
from tests.support import trials
from tests.support.virtual import Simulation


def simulation_of(slots, seconds_of=lambda job: 1):
    return Simulation(slots, lambda job: (seconds_of(job), TrialResult(value=1)), tick=0.05)


def submit(simulation, seed, stop=None, search=None, **resources):
    keys = trials.study("random", stop or {"seconds": 10**6}, seed) | {"resources": resources}
    keys["search"] |= search or {}
    resolved = resolve(keys)
    return simulation.submit(resolved.plan, resolved.settings).state


def add_worker(simulation, pool, **changes):
    changes |= {"name": f"{pool}-{len(simulation.workers)}", "pool": pool}
    simulation.workers = [*simulation.workers, simulation.workers[0].model_copy(update=changes)]


def slot_seconds(simulation):
    by_owner = Counter()
    for scheduler in simulation.studies.values():
        by_owner[scheduler.state.settings.owner] += scheduler.state.used(simulation.now).cpu_seconds
    return by_owner


def pools_used(state):
    return {job.pool for job in state.jobs.values() if job.result}


@pytest.mark.parametrize(
    ("slots", "many", "one"), [(1, 5, 0.5), (2, 0.5, 5), (3, 1, 1), (16, 5, 0.5)]
)
def test_owners_get_equal_slot_time_whatever_their_studies_and_jobs(slots, many, one):
    rng = random.Random(0)
    simulation = simulation_of(slots, lambda job: job.budget / 10 * rng.uniform(0.5, 1.5))
    for seed in range(10):
        submit(simulation, seed, search={"max_budget": int(10 * many)}, owner="ann")
    submit(simulation, 10, search={"max_budget": int(10 * one)}, owner="bo")
    simulation.run(until=max(60, 400 / slots))
    used = slot_seconds(simulation)
    assert used["ann"] == pytest.approx(used["bo"], rel=0.1)
    assert used.total() > 0.97 * slots * simulation.now


def test_owner_who_arrives_late_gets_half_and_not_all():
    simulation = simulation_of(4)
    submit(simulation, 0, owner="ann")
    simulation.run(until=100)
    before = slot_seconds(simulation)["ann"]
    submit(simulation, 1, owner="bo")
    simulation.run(until=130)
    used = slot_seconds(simulation)
    assert used["ann"] - before == pytest.approx(used["bo"], rel=0.15)


@pytest.mark.parametrize(("most_parallel", "taken"), [(None, 4), (1, 1)])
def test_urgent_study_takes_the_slots_that_it_can_use_and_gives_them_back(most_parallel, taken):
    simulation = simulation_of(4, lambda job: job.budget)
    slow = submit(simulation, 0, {"trials": 6}, {"max_budget": 1000})
    simulation.run(until=5)
    search = {"max_budget": 2, "max_parallel": most_parallel}
    urgent = submit(simulation, 1, {"trials": 4}, search, priority="urgent")
    simulation.run(until=5.5)
    assert (len(urgent.running()), len(slow.running())) == (taken, 4 - taken)
    simulation.run(until=20)
    assert urgent.phase == "finished" and len(slow.running()) == 4
    assert not slow.failed() and not any(job.crashes for job in slow.jobs.values())


def test_equal_priority_interrupts_nothing():
    simulation = simulation_of(2, lambda job: 10)
    first = submit(simulation, 0, owner="ann", priority=5)
    simulation.run(until=1)
    submit(simulation, 1, owner="bo", priority=5)
    simulation.run(until=50)
    assert not any(job.was_interrupted for job in first.jobs.values())


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from("ab")), min_size=1, max_size=4),
    st.integers(1, 3),
)
def test_every_study_ends_and_no_owner_passes_a_cap(studies, cap):
    simulation = simulation_of(3)
    simulation.quotas = {"a": cap}
    add_worker(simulation, "big")
    states = []
    for seed, (priority, owner) in enumerate(studies):
        states.append(submit(simulation, seed, {"trials": 7}, priority=priority, owner=owner))
        if seed == 2:
            simulation.restart()
        for _ in range(8 if seed + 1 < len(studies) else 10**4):
            if not simulation.step():
                break
            states = [scheduler.state for scheduler in simulation.studies.values()]
            assert sum(len(one.running()) for one in states if one.settings.owner == "a") <= cap
    assert [state.counts()["done"] for state in states] == [7] * len(studies)


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({}, {"cpu", "big"}),
        ({"pool": "big"}, {"big"}),
        ({"pool": ["big", "spare"]}, {"big", "spare"}),
        ({"pool": "cpu,lab"}, {"cpu"}),
        ({"pool": "cpu,lab", "owner": "ann"}, {"cpu", "lab"}),
    ],
)
def test_study_uses_the_pools_that_it_names_or_all_that_are_not_reserved(resources, expected):
    simulation = simulation_of(2)
    add_worker(simulation, "big")
    add_worker(simulation, "spare", reserved_for=[])
    add_worker(simulation, "lab", reserved_for=["ann"])
    state = submit(simulation, 0, {"trials": 30}, **resources)
    simulation.run()
    assert pools_used(state) == expected


def test_study_that_may_not_use_its_pool_is_told_so():
    simulation = simulation_of(2)
    add_worker(simulation, "lab", reserved_for=["ann"])
    state = submit(simulation, 0, pool="lab", owner="bo")
    obstacle = fleet.obstacle(state.plan, state.settings, simulation.workers)
    assert "lab is reserved for" in obstacle.message


def test_jobs_that_wait_for_a_pool_move_when_it_is_gone():
    simulation = simulation_of(2)
    add_worker(simulation, "big", slots=20, resources={"CPU": 20})
    state = submit(simulation, 0, {"trials": 60})
    simulation.run(until=0.5)
    simulation.workers = simulation.workers[:1]
    simulation.run()
    assert state.counts()["done"] == 60


CARD = {"slots": 1, "resources": {"CPU": 1, "GPU": 1}, "on_gpu": WITH_NETS, "boosters": WITH_NETS}


def share_on_card(state, model):
    jobs = [
        job for job in state.search_jobs() if job.result and job.job.config.get("model") == model
    ]
    return sum(job.pool == "card" for job in jobs) / len(jobs)


@pytest.mark.parametrize(("fast", "slow"), [("xgboost", "lightgbm"), ("lightgbm", "xgboost")])
def test_each_kind_of_job_goes_where_it_was_timed_to_be_faster(fast, slow):
    resolved = study(model=[fast, slow], search={"algorithm": "random"}, stop={"seconds": 100})
    simulation, state = submitted(resolved, WITH_NETS)
    add_worker(simulation, "card", **CARD)
    on_card = {fast: 0.1, slow: 5, None: 1}
    simulation.slowness = lambda job, worker: (
        on_card[job.config.get("model")] if worker.has_gpu else 1
    )
    simulation.run(until=60)
    assert share_on_card(state, fast) > 0.8 and share_on_card(state, slow) < 0.1


def test_default_blend_trains_its_networks_on_the_card_and_its_trees_beside_it():
    simulation, state = submitted(study(), WITH_NETS, trials=40)
    add_worker(simulation, "card", **CARD)

    def slowness(job, worker):
        is_network = getattr(job, "config", {}).get("model") == "mlp"
        return (0.1 if is_network else 3) if worker.has_gpu else 1

    simulation.slowness = slowness
    simulation.run()
    assert share_on_card(state, "mlp") > 0.7 and share_on_card(state, "lightgbm") < 0.3
    assert {trial.first_job.config.get("model") == "mlp" for trial in state.member_trials()} == {
        True,
        False,
    }


def test_pool_of_gpus_alone_trains_a_booster_that_cannot_use_them():
    simulation, state = submitted(study(), WITH_NETS, slots=1, trials=3)
    card = {"pool": "gpu", "resources": {"CPU": 1, "GPU": 1}, "on_gpu": ["xgboost"]}
    simulation.workers = [simulation.workers[0].model_copy(update=card)]
    simulation.run()
    assert state.phase == "finished" and pools_used(state) == {"gpu"}


@pytest.mark.parametrize(
    ("keys", "workers", "quotas", "expected"),
    [
        ({}, 2, {}, 4),
        ({"cpus": 4}, 2, {}, 4),  # A job takes a whole worker, so few are queued.
        ({"search": {"max_parallel": 9}}, 2, {}, 3),
        ({"search": {"max_parallel": 2}}, 3, {}, 1),
        ({"stop": {"trials": 10}}, 2, {}, 3),
        ({"owner": "ann"}, 3, {"ann": 5}, 2),
        ({"pool": "big"}, 2, {}, 0),
    ],
)
def test_workers_wanted_are_those_that_the_study_could_use(keys, workers, quotas, expected):
    simulation = simulation_of(4, lambda job: 100)
    for _ in range(workers - 1):
        add_worker(simulation, "cpu")
    simulation.quotas = quotas
    state = submit(simulation, 0, **keys)
    simulation.run(until=1)
    if "cpus" in keys:  # The simulation fills a worker's slots, whatever its cores.
        for job, worker in zip(state.running(), simulation.workers, strict=False):
            job.worker = worker.name
    assert demand.workers_wanted("cpu", [state], simulation.workers, quotas) == expected
    assert demand.workers_wanted("cpu", [state], [], quotas) == min(1, expected)


@pytest.mark.parametrize(("cause", "deaths"), [("crashed", 4), ("silent", 12)])
def test_job_outlives_more_lost_workers_than_crashes_of_its_own(cause, deaths):
    simulation = simulation_of(1, lambda job: 100)
    state = submit(simulation, 0)
    simulation.run(until=1)
    [job] = state.running()
    for attempt in range(1, deaths + 1):
        assert not has_died_too_often(job)
        state.apply(1, events.Released(job=job.job.id, attempt=attempt, cause=cause, seen=1))
    assert has_died_too_often(job)


@pytest.mark.parametrize(
    "resources",
    [{"pool": []}, {"pool": ["a", "b:c"]}, {"priority": "soon"}, {"priority": 101}, {"owner": ""}],
)
def test_bad_resources_are_refused_by_name(resources):
    with pytest.raises(InputError, match=f"resources.{next(iter(resources))}"):
        resolve(trials.study("random", {}) | {"resources": resources})
