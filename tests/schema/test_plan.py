import json

import pytest

from coord.client import resolve
from coord.schema import events
from coord.schema.plan import CommandPlan, FunctionPlan, HpBandSterPlan, Plan

ABSENT = {"training": None, "function": None, "command": None, "hpbandster": False}
ABSENT |= {"portfolio": [], "paced": False, "ensemble": 1, "refit": False}


@pytest.mark.parametrize(
    ("trial", "kind", "signature"),
    [
        ({"function": "a:b"}, FunctionPlan, "605c7cb44612c0b2"),
        ({"command": ["true"]}, CommandPlan, "ddc1aa4dbeb44fcb"),
        ({"hpbandster": True}, HpBandSterPlan, "da48595f76f82680"),
    ],
)
def test_each_kind_keeps_its_released_json_and_signature(trial, kind, signature):
    resolved = resolve({"trial": trial, "space": {"x": {"type": "int", "low": 1, "high": 3}}})
    text = events.Submitted(plan=resolved.plan, settings=resolved.settings).model_dump_json()
    keys = json.loads(text)["plan"]
    released = ABSENT | keys  # It had the other kinds' keys too.
    for plan in events.parse(text).plan, Plan.model_validate(released):
        assert (type(plan), plan.signature()) == (kind, signature)


def test_plan_of_no_kind_is_refused():
    with pytest.raises(ValueError, match="one of training, function, command, hpbandster"):
        Plan.model_validate(ABSENT)
