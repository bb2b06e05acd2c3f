"""Rows as the budget, on a virtual clock."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coord.backend import fleet
from coord.client import resolve
from coord.schema import SelectionJob
from coord.schema.plan import Parts, Settings
from coord.schema.recipes import Wanted
from coord.schema.results import TrialResult
from coord.schema.spec import Stop
from coord.state import views
from tests.support.virtual import Simulation, model_of, with_final_stage

ROWS, SAMPLED = 8_000_000, 100_000


@pytest.fixture(scope="module")
def plan(tables):
    return as_large(resolve({"data": tables["binary"], "final": {"ensemble": 1}}).plan)


@pytest.fixture(scope="module")
def blend(tables):
    small = resolve({"data": tables["binary"]}).plan
    members = small.members.model_copy(update={"shortlist": 15})
    return as_large(small).model_copy(update={"members": members})


def as_large(small, rows=ROWS, sampled=SAMPLED):
    sizes = {"train": rows, "valid": rows // 4}
    parts = Parts(folder="0" * 64, content="0" * 64, sizes=sizes, sampled=sampled)
    data = small.training.data.model_copy(update={"rows": rows, "features": 48, "parts": parts})
    training = small.training.model_copy(update={"data": data})
    return small.model_copy(update={"training": training, "promotion": "rows"})


def train(job):
    rate = job.config["learning_rate"]
    loss = job.rows**-0.1 + abs(job.config["feature_fraction"] - 0.6) / 100 + rate / 1000
    seconds = (job.rows / SAMPLED) ** 1.1 * 0.2 / rate / (2 if job.rung else 1)
    return seconds, TrialResult(value=loss, rounds=100, best_round=90, converged=True, model="m")


def run(plan, memory=None, train=train, reading=0, **stop):
    simulation = Simulation(2, with_final_stage(plan, train))
    simulation.now = 1
    simulation.workers = [simulation.workers[0].model_copy(update={"memory": memory})]
    state = simulation.submit(plan, Settings(stop=Stop(**stop)), reading).state
    simulation.run()
    assert state.phase == "finished", state.ended
    return state, simulation


def test_only_the_winner_gets_all_rows_and_larger_trees(plan):
    state, _ = run(plan)
    jobs = [one.job for one in state.search_jobs()]
    counts = [sum(job.rows == rows for job in jobs) for rows in sorted({job.rows for job in jobs})]
    assert counts == [12, 4, 1] and state.best.job is jobs[-1] and jobs[-1].rows == ROWS
    source = min((job for job in jobs if job.rung == 1), key=lambda job: train(job)[1].value)
    assert jobs[-1].config["feature_fraction"] == source.config["feature_fraction"]
    assert jobs[-1].config["num_leaves"] > 2 * jobs[source.bracket].config["num_leaves"]


@settings(max_examples=8)
@given(st.floats(20, 3000))
def test_last_fit_is_as_large_as_the_time_allows(plan, seconds):
    state, simulation = run(plan, seconds=seconds)
    first = min(job.finished for job in state.search_jobs())
    assert first == 2 and simulation.now < 1.2 * seconds
    assert state.best.job.rows == ROWS if seconds > 150 else state.best.seconds > 0.3 * seconds


def rates_on_all_rows(state):
    jobs = [one.job for one in state.search_jobs() if one.job.rows == ROWS]
    return [job.config["learning_rate"] for job in jobs]


def test_rate_is_lowered_only_once_a_fit_has_shown_what_it_needs(plan):
    def still_learning_on_the_rungs(job):
        seconds, result = train(job)
        return seconds, result.model_copy(update={"converged": job.rows == ROWS})

    state, _ = run(plan, train=still_learning_on_the_rungs, seconds=1000)
    first, second = rates_on_all_rows(state)
    assert first == 0.2 and second < 0.05


def test_last_fit_is_not_too_slow_for_the_most_rounds(plan):
    def many_rounds(job):
        seconds, result = train(job)
        rounds = round(540 / job.config["learning_rate"])
        return seconds, result.model_copy(update={"rounds": rounds})

    state, _ = run(plan, train=many_rounds, seconds=100_000)
    assert rates_on_all_rows(state) == [540 / 10_800]


def test_sample_has_its_share_of_the_time_that_the_encoding_left(plan):
    state, _ = run(plan, seconds=300, reading=100)
    on_sample = [one for one in state.search_jobs() if not one.job.rung]
    assert max(one.finished for one in on_sample) - 1 == pytest.approx(0.15 * 200, abs=2)


@pytest.mark.parametrize(("rows", "places"), [(ROWS, [1]), (199_999, [])])
def test_member_for_long_tables_leaves_the_sample_whatever_its_place_there(blend, rows, places):
    blend = as_large(blend, rows, sampled=rows // 80)

    def first_is_worst(job):
        if isinstance(job, SelectionJob):
            return 1, model_of(blend, job, [job.candidates[0].trial], value=0)
        seconds, result = train(job)
        return seconds, result.model_copy(update={"value": result.value + (job.trial == 0)})

    simulation = Simulation(2, first_is_worst, boosters=["lightgbm"])
    state = simulation.submit(blend, Settings(stop=Stop(seconds=300))).state
    simulation.run()
    families = [one.job.bracket for one in state.search_jobs() if one.job.rung == 1]
    assert len(families) > 2
    assert [place for place, family in enumerate(families) if family == 0] == places


def test_summary_says_when_more_rows_did_not_help(plan):
    state, _ = run(plan)
    assert views.summary(state, 0).rows == {"train": ROWS, "used": ROWS}

    def worse_with_rows(job):
        seconds, result = train(job)
        return seconds, result.model_copy(update={"value": result.value + job.rung})

    state, _ = run(plan, train=worse_with_rows)
    assert views.summary(state, 0).rows == {"train": ROWS, "used": SAMPLED, "tried": ROWS}


def test_no_job_has_more_rows_than_memory(plan):
    row = 1.05 * 48 + 32 + 20
    state, _ = run(plan, memory=row * ROWS / 2)
    assert state.best.job.rows == pytest.approx(ROWS / 2, rel=0.01)


def run_blend(plan, has_use_for_networks=True, memory=None, seconds=300):
    def train_or_select(job):
        if isinstance(job, SelectionJob):
            nets = [one.trial for one in job.candidates if one.config["model"] == "mlp"]
            trees = [one.trial for one in job.candidates if one.trial not in nets]
            chosen = trees[:1] + (nets[:1] if has_use_for_networks else [])
            return 1, model_of(plan, job, chosen, value=0)
        if job.config["model"] == "lightgbm":
            took, result = train(job)
            gain = 0.01 if Wanted.of(job.config) else 0
            return took, result.model_copy(update={"value": result.value - gain})
        result = TrialResult(value=job.rows**-0.1, rounds=9, best_round=9, model="m")
        if not job.rung:
            return 10, result
        return seconds + 1 - simulation.now, result.model_copy(update={"cut": True})

    simulation = Simulation(2, train_or_select, boosters=["lightgbm", "mlp"])
    simulation.now = 1
    simulation.workers = [simulation.workers[0].model_copy(update={"memory": memory})]
    state = simulation.submit(plan, Settings(stop=Stop(seconds=seconds))).state
    simulation.run()
    assert state.phase == "finished", state.ended
    last_rung = max(job.job.rung for job in state.search_jobs())
    return [job for job in state.search_jobs() if job.job.rung == last_rung]


def test_network_that_the_samples_blend_uses_shares_the_last_fits_time(blend):
    trees, network = run_blend(blend)
    assert (trees.job.config["model"], network.job.config["model"]) == ("lightgbm", "mlp")
    assert network.job.rows == ROWS and 0.6 < network.seconds / trees.seconds < 1.6
    alone = run_blend(blend, has_use_for_networks=False)
    assert {job.job.config["model"] for job in alone} == {"lightgbm"}
    assert alone[0].seconds > 1.5 * trees.seconds


def test_each_member_gets_the_rows_that_its_own_columns_leave_room_for(blend):
    trees, *_, network = run_blend(blend, memory=600e6, seconds=3000)
    columns = 48 + Wanted.of(trees.job.config).most_columns(48, 2)
    assert columns > 48 and trees.job.rows == pytest.approx(600e6 / (1.05 * columns + 52), rel=0.01)
    assert network.job.rows == pytest.approx(600e6 / (4 * 48 + 52), rel=0.01)


def worker(memory, nodes=0):
    keys = {"name": "w", "pool": "cpu", "host": "", "pid": 0, "slots": 4, "threads": 1}
    cluster = [{"CPU": 4}] * nodes or None
    return fleet.Worker(**keys, resources={"CPU": 4}, memory=memory, cluster=cluster)


def test_job_gets_as_many_actors_as_its_bins_need(plan):
    need = fleet.Need.of(plan, Settings(), None, ROWS)
    assert need.memory.tight == pytest.approx(819.2e6)
    assert [need.fitted(worker(size, 5)).actors for size in (900e6, 500e6, 300e6)] == [1, 2, 3]
    assert need.capacity(worker(300e6, 5)) == 1 and need.capacity(worker(300e6, 2)) == 0
    assert fleet.most_rows(plan, Settings(), [worker(204.8e6, 2)], {}) == pytest.approx(
        4e6, rel=0.01
    )


def test_other_algorithm_is_refused_where_all_rows_do_not_fit(plan):
    search = plan.search.model_copy(update={"algorithm": "asha"})
    plan = plan.model_copy(update={"search": search, "promotion": "rounds"})
    assert fleet.obstacle(plan, Settings(), [worker(900e6)]) is None
    assert (
        "needs 819.2 MB of memory, 2.0 times"
        in fleet.obstacle(plan, Settings(), [worker(410e6)]).message
    )
