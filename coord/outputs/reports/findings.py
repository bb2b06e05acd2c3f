"""What a report says in words, for a colleague who has not read the docs."""

from collections.abc import Sequence
from dataclasses import dataclass

from coord.data.columns import Column
from coord.outputs.reports.templates import score
from coord.schema import TrainingPlan
from coord.state import StudyState
from coord.state.views import Summary


def kind(info: Summary, state: StudyState) -> str:
    """What the study's scores are of."""
    if any(job.job.fold is not None for job in state.search_jobs()):
        return "blend"
    return "ensemble" if info.ensemble else "model" if info.task else "best trial"


def is_refitted(state: StudyState) -> bool:
    """Say whether any part of the model was trained again on all rows."""
    return bool(state.model and any(member.is_refitted for member in state.model.members))


def validation_set(state: StudyState) -> str:
    if not isinstance(state.plan, TrainingPlan):
        return ""
    data = state.plan.training.data
    return "held-out folds" if data.folds else set_title(data.valid[0][0])


def set_title(name: str) -> str:
    return {"valid": "validation set", "test": "test set"}.get(name, f"set {name}")


def sentences(info: Summary, state: StudyState, label: Column | None) -> list[str]:
    """What the model is for, how good it is, and what the search gained."""
    if not info.best:
        return []
    found, name = [], kind(info, state)
    if label:
        classes = label.categories or []
        what = f"whether {label.name} is {classes[1]}" if len(classes) == 2 else label.name
        what += f", one of {len(classes)} classes" * (len(classes) > 2)
        verb = "ranks rows by" if info.task == "ranking" else "predicts"
        found.append(f"The {name} {verb} {what}.")
    better = f"{'Lower' if info.direction == 'min' else 'Higher'} is better."
    if expected := info.expected:
        figure = f"{info.metric} to be {score(expected.value)}"
        found.append(f"On {expected.about}, expect its {figure}. {better}")
        value, untuned, constant = expected.value, expected.untuned, expected.constant
    else:
        where = f" on the {validation_set(state)}" if info.task else ""
        found.append(f"The {name}'s {info.metric}{where} is {score(info.best.value)}. {better}")
        value, untuned, constant = info.best.value, info.baseline, None
    others = {"the untuned booster": untuned, "predicting the same for every row": constant}
    if gains := [
        f"{_gain(info, value, theirs)} {other} ({score(theirs)})"
        for other, theirs in others.items()
        if theirs is not None
    ]:
        found.append(f"That is {', and '.join(gains)}.")
    return found


def _gain(info: Summary, ours: float, theirs: float) -> str:
    """As a share of a loss. A share of a score such as AUC would mean little."""
    gain = theirs - ours if info.direction == "min" else ours - theirs
    is_loss = info.direction == "min" and theirs > 0
    size = f"{abs(gain) / theirs:.1%}" if is_loss else f"{abs(gain):.2g}"
    if size in ("0.0%", "0"):
        return "no better than"
    return f"{size} {'better' if gain > 0 else 'worse'} than"


@dataclass(frozen=True)
class Verdict:
    winners: list[str]  # Signatures.
    reason: str


def verdict(studies: Sequence[tuple[Summary, StudyState]]) -> Verdict:
    """The best of several studies, if their scores can be compared."""
    if len({(info.metric, info.direction) for info, _ in studies}) > 1:
        return Verdict([], "They have different metrics, so none is marked as the best.")
    plans = [state.plan for _, state in studies]
    data = [plan.training.data if isinstance(plan, TrainingPlan) else None for plan in plans]
    done = [(info.study, best) for info, _ in studies if (best := info.best)]
    metric, tests = plans[0].metric, {one and one.test for one in data}
    scores = {name: best.metrics.get("test", {}).get(metric) for name, best in done}
    if None not in scores.values() and len(tests) == 1 and None not in tests:
        where = " on the test set, which they share"
    elif len({one and one.valid[0][1] for one in data}) == 1:
        scores = {name: best.value for name, best in done}
        where = " on the validation rows, which they share" * any(data)
    else:
        return Verdict([], "They are scored on different rows, so none is marked as the best.")
    losses = {name: plans[0].loss(value) for name, value in scores.items() if value is not None}
    won = [info for info, _ in studies if info.study in losses]
    won = [info for info in won if losses[info.study] == min(losses.values())]
    names = " and ".join(info.name or info.study for info in won) or "None"
    reason = f"{names} {'have' if won[1:] else 'has'} the best {metric}{where}."
    return Verdict([info.study for info in won], reason)
