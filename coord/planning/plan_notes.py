"""What a user is told about a plan: what was inferred, and what may go wrong."""

from importlib.util import find_spec

from coord.data import labels
from coord.data.encoded_data import Dataset
from coord.errors import quoted
from coord.planning import footprint, idle_parameters, objectives, overrides
from coord.sampling import grid
from coord.schema import Note, Plan, Spec, StudyFile, TrainingPlan


def about_training(study: StudyFile, plan: TrainingPlan, data: Dataset) -> list[Note]:
    """Return all the notes of a study whose tables were read just now."""
    spec = study.spec
    metric = plan.metric if spec.metric else f"{plan.metric} (inferred)"
    return [
        Note(f"Task: {_task(spec, data)}. Metric: {metric}, {plan.direction}."),
        Note(f"Train: {data.describe_train()}."),
        *data.notes,
        *about_search(study, plan),
        *idle_parameters.warnings(plan.training, not plan.portfolio),
        *objectives.disagreements(plan),
        *overrides.check(plan, spec.resources.actors),
        *footprint.warnings(plan, data),
    ]


def about_stored_data(plan: Plan) -> list[Note]:
    """Describe a plan whose data is in the store, and was not read just now."""
    if not isinstance(plan, TrainingPlan):
        return []
    data = plan.training.data
    validation = f"{data.folds} fold(s) of train" if data.folds else "one set of rows"
    return [
        Note(f"Task: {plan.training.task}. Metric: {plan.metric}, {plan.direction}."),
        Note(f"Train: {data.rows:,} rows, {data.features} features, as they were first encoded."),
        Note(f"Validation: {validation}, as when the study was first submitted."),
    ]


def about_search(study: StudyFile, plan: Plan) -> list[Note]:
    """Describe what a study will try and ship, where its keys do not make that plain."""
    lines = []
    if plan.search.algorithm == "none" and study.spec.space:
        lines.append('The algorithm is "none", so the space is not used.')
    if plan.search.algorithm == "grid":
        count = grid.most_configs(plan.space, plan.search.points)
        lines.append(f"The grid has up to {count:,} configurations.")
    if isinstance(plan, TrainingPlan):
        lines += _about_model(plan)
    if plan.start_from:
        lines.append(f"It starts from {len(plan.start)} trial(s) of study {plan.start_from}.")
    for tracker in study.spec.track.chosen():
        if not find_spec(tracker):
            lines.append(f"track.{tracker}: {tracker} is not installed, so it will get nothing.")
    return [*study.notes, *map(Note, lines)]


def _about_model(plan: TrainingPlan) -> list[str]:
    lines = []
    if plan.blend:
        refits = ", each trained again on all rows" if plan.refit else ""
        lines.append(f"The model is a blend of trials{refits}. final.ensemble=1 gives one model.")
    elif plan.refit:
        lines.append("The model is trained again on all rows. final.refit=false leaves that out.")
    if plan.promotion == "rows":
        rows = plan.training.data.sample_rows
        lines.append(f"It searches on {rows:,} rows, and gives the best trials more.")
    return lines


def _task(spec: Spec, data: Dataset) -> str:
    task = data.task if spec.task else f"{data.task} (inferred)"
    classes = data.encoding.label.categories
    if not classes:
        return task
    if data.task != "binary":
        return f"{task}, {len(classes)} classes"
    described = f"{task}, positive class {quoted(classes[1])}"
    if spec.data and spec.data.positive:
        return described
    if labels.wants_the_rarer(spec):
        return f"{described} (the rarer; data.positive picks the other)"
    return f"{described} (data.positive picks the other)"
