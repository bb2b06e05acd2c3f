"""What a report says of the model in words, for a colleague who has not read the docs."""

from coord.data.columns import Column
from coord.outputs.reports.templates import score
from coord.schema import TrainingPlan
from coord.state import StudyState
from coord.state.views import Summary


def model_name(state: StudyState) -> str:
    """Return the word for what the study's scores are of."""
    if not isinstance(state.plan, TrainingPlan):
        return "best trial"
    has_several_members = state.model and len(state.model.members) > 1
    return "blend" if has_several_members else "model"


def validation_set(state: StudyState) -> str:
    """Return the words for the rows that the search goes by, if it has any."""
    if not isinstance(state.plan, TrainingPlan):
        return ""
    data = state.plan.training.data
    first_name, _ = data.valid[0]
    return "held-out folds" if data.folds else set_title(first_name)


def set_title(name: str) -> str:
    return {"valid": "validation set", "test": "test set"}.get(name, f"set {name}")


def sentences(info: Summary, state: StudyState, label: Column | None) -> list[str]:
    """Say what the model is for, how good it is, and what the search gained."""
    if not info.best:
        return []
    name = model_name(state)
    said = [f"The {name} {_purpose(info, label)}."] if label else []
    expected = info.expected
    if expected:
        value, rows = expected.value, expected.about
        said.append(f"On {rows}, expect its {info.metric} to be {score(value)}.")
        yardsticks = {
            "the untuned booster": expected.untuned,
            "predicting the same for every row": expected.constant,
        }
    else:
        value, rows = info.best.value, f"the {validation_set(state)}"
        where = f" on {rows}" if info.task else ""
        said.append(f"The {name}'s {info.metric}{where} is {score(value)}.")
        yardsticks = {"the untuned booster": info.baseline}
    said.append("Lower is better." if info.direction == "min" else "Higher is better.")
    # The untuned booster has a score on the held-out rows too, so each figure names its rows.
    comparisons = [
        f"{_compared(info, value, other)} {yardstick} ({score(other)} on {rows})"
        for yardstick, other in yardsticks.items()
        if other is not None
    ]
    if comparisons:
        said.append(f"That is {', and '.join(comparisons)}.")
    return said


def size_of_gain(info: Summary, value: float, other: float) -> str:
    """Give the gap as a share of a loss. A share of a score such as AUC would mean little."""
    gap = abs(value - other)
    is_loss = info.direction == "min" and other > 0
    return f"{gap / other:.1%}" if is_loss else f"{gap:.2g}"


def _compared(info: Summary, value: float, other: float) -> str:
    size = size_of_gain(info, value, other)
    if size in ("0.0%", "0"):
        return "no better than"
    return f"{size} better than" if info.gain(value, other) > 0 else f"{size} worse than"


def _purpose(info: Summary, label: Column) -> str:
    if info.task == "ranking":
        return f"ranks rows by {label.name}"
    classes = label.categories or []
    if len(classes) == 2:
        return f"predicts whether {label.name} is {classes[1]}"
    if classes:
        return f"predicts {label.name}, one of {len(classes)} classes"
    return f"predicts {label.name}"
