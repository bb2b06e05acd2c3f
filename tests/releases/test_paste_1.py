"""The text to paste of a blend, from before plans held their members' rules."""

from pathlib import Path

from coord.schema import events
from coord.sharing import paste
from coord.state import StudyState

TEXT = (Path(__file__).parents[1] / "fixtures/blend-paste-1.txt").read_text()


def dumped_again(submitted):
    state = StudyState(submitted.plan.signature())
    state.apply(1, events.Submitted(plan=submitted.plan, settings=submitted.settings))
    return paste.load(paste.dump(state))


def test_pasted_blend_is_still_a_blend():
    plan = paste.load(TEXT).plan
    assert plan.promotion == "folds" and plan.members.most > 1


def test_todays_text_is_not_upgraded_again():
    submitted = paste.load(TEXT)
    plan = submitted.plan.model_copy(update={"promotion": "rounds"})
    assert dumped_again(submitted.model_copy(update={"plan": plan})).plan == plan
