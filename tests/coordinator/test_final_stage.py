"""Select, refit, score: the same last steps for one model and for several, on a virtual clock."""

import pytest

from coord.client import resolve
from coord.schema import TrialResult
from coord.state import views
from tests.support import samples
from tests.support.virtual import Simulation, with_final_stage

SPACE = {"num_leaves": {"type": "int", "low": 2, "high": 999}}


def improving(job):
    """Each trial takes a second, and is better than the one before."""
    value = 1 / (2 + (job.trial or 0))
    return 1, TrialResult(value=value, rounds=100, best_round=80, converged=True, model=job.id)


def study(ensemble, refit=True, search=None, **stop):
    keys = {"final": {"ensemble": ensemble, "refit": refit}, "stop": stop, "space": SPACE}
    keys["search"] = {"algorithm": "random"} | (search or {})
    return resolve({"data": {"train": samples.frame("binary", 200, 0), "label": "y"}} | keys)


def run(resolved, refit_seconds=1, simulation=None):
    trainer = with_final_stage(resolved.plan, improving, refit_seconds)
    simulation = simulation or Simulation(2, trainer, tick=0.05)
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run()
    return state, simulation


def final_kinds(state):
    return [job.job.kind for name, job in state.jobs.items() if name.startswith("final-")]


@pytest.mark.parametrize(
    ("ensemble", "refit", "kinds"),
    [
        (1, False, ["final"]),
        (3, False, ["final"]),
        (1, True, ["refit", "final"]),
        (3, True, ["selection", "refit", "refit", "refit", "final"]),
    ],
)
def test_members_are_selected_before_their_refits_only_if_there_is_a_choice(ensemble, refit, kinds):
    state, _ = run(study(ensemble, refit, trials=6))
    assert final_kinds(state) == kinds
    members = [(member.trial, member.is_refitted) for member in state.model.members]
    assert members == [(trial, refit) for trial in (5, 4, 3)[:ensemble]]


def test_refits_keep_to_max_parallel():
    state, _ = run(study(3, search={"max_parallel": 1}, trials=4))
    assert final_kinds(state).count("refit") == 3 and state.most_running == 1


def test_lighter_members_are_left_out_rather_than_make_the_study_late():
    state, simulation = run(study(12, seconds=20))
    assert (
        3 <= len(state.model.members) < 12 and state.model.members[0].trial == state.best.job.trial
    )
    assert all(member.is_refitted for member in state.model.members)
    assert 18 < simulation.now < 21.5


def test_study_that_goes_on_refits_its_new_best_trial():
    state, simulation = run(study(1, trials=2))
    assert views.best(state).trial == 1
    run(study(1, trials=4), simulation=simulation)
    [member] = state.model.members
    assert (member.trial, member.is_refitted) == (3, True)


def test_failed_refit_fails_the_study_and_runs_again_when_it_is_resubmitted():
    resolved = study(1, trials=2)
    working = with_final_stage(resolved.plan, improving)
    simulation = Simulation(2, lambda job: (1, None) if job.kind == "refit" else working(job))
    state, _ = run(resolved, simulation=simulation)
    assert (state.phase, state.ended.reason) == ("failed", "the export said: it failed")
    simulation.trainer = working
    run(resolved, simulation=simulation)
    assert state.phase == "finished" and state.model.members[0].is_refitted


def test_study_that_was_interrupted_in_its_refit_does_not_search_past_its_time():
    resolved = study(1, seconds=10)
    state, simulation = run(resolved)
    journal = simulation.journals[state.signature]
    started = next(
        place
        for place, (_, event) in enumerate(journal)
        if event.kind == "started" and event.job.startswith("final-refit")
    )
    again = Simulation(2, with_final_stage(resolved.plan, improving, refit_seconds=30), tick=0.05)
    again.go_on_from(state.signature, journal[: started + 1])
    resumed = again.submit(resolved.plan, resolved.settings).state
    again.run()
    assert resumed.phase == "finished" and resumed.model.members[0].is_refitted
    assert resumed.trials == state.trials
