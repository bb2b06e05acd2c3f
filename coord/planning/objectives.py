"""What a study's objective and metric say of its task, and of each other."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from coord import boosters, metrics
from coord.base import usercode
from coord.data.encoded_data import Dataset
from coord.errors import InputError, listed, located
from coord.metrics import aims
from coord.metrics.aims import Aim
from coord.metrics.scoring import Scorer
from coord.schema import MODEL, BoosterName, Config, Note, StudyFile, TrainingPlan, warning
from coord.schema.spec import ByBooster, Direction, Spec, Task

LARGEST_LOGARITHM = 50  # No exposure is e to this power.


def with_main_name(study: StudyFile) -> StudyFile:
    """For a booster's metric. The name of a function's or a command's is the user's own."""
    spec = study.spec
    if not (spec.data and spec.metric) or (name := metrics.main_name(spec.metric)) == spec.metric:
        return study
    changes: Config = {"metric": name}
    if name.startswith(metrics.SCORERS):
        changes["direction"] = spec.direction or "max"
    elif spec.metric.startswith("neg_") and spec.direction == "max":
        changes["direction"] = "min"
    return replace(study, spec=spec.model_copy(update=changes))


def disagreements(plan: TrainingPlan) -> list[Note]:
    """Say what the metric made each booster learn, and where the study named something else."""
    aim, training, found = aims.of(plan.metric), plan.training, []
    for name, booster in training.boosters.items():
        chosen = training.defaults.get(name, {})
        is_searched = "objective" in booster.names.values() and not plan.portfolio
        if is_searched or aim is None:
            continue
        if training.log_labels:
            found.append(_chosen(plan, f"{name} learns log(1 + label)"))
        elif "objective" in chosen:
            found.append(_chosen(plan, f"{name} starts with the objective {chosen['objective']}"))
            if booster.params.keys() & chosen.keys():
                found += _disagreements(plan, name, aim)
        else:
            found += _disagreements(plan, name, aim)
    return found


def _chosen(plan: TrainingPlan, wording: str) -> Note:
    return Note(f"For {plan.metric}, {wording}. params.objective overrules that.")


def _disagreements(plan: TrainingPlan, name: BoosterName, wanted: Aim) -> list[Note]:
    """The study names both a metric and an objective here, so neither is overruled."""
    gives = boosters.aim_of(name, plan.training.choose({MODEL: name})[1])
    searched = plan.training.boosters[name].names.values()
    is_searched = any(key in searched for _, key, _ in boosters.info(name).METRICS.values())
    if gives is None or is_searched or _estimate(gives) == _estimate(wanted):
        return []
    return [
        warning(
            f"{plan.metric} is best for {_estimate(wanted)}, and with these params {name} will "
            f"estimate {_estimate(gives)}. Take that out of params, or remove metric."
        )
    ]


def _estimate(aim: Aim) -> str:
    wordings = {
        "quantile": f"the {aim.level:g} quantile",
        "log": "the mean of log(1 + label)",
        "relative": "the median weighted by 1 / |label|",
    }
    return wordings.get(aim.kind, "the mean")


def check_name(spec: Spec) -> None:
    if spec.metric and metrics.is_custom(spec.metric):
        if not spec.direction:
            raise InputError('direction: a metric of your own needs one. Set "min" or "max".')
    elif spec.metric:
        with located("metric"):
            metrics.named(spec.metric)


def metric(spec: Spec, task: Task, fixed: ByBooster) -> tuple[str, Direction]:
    name = spec.metric or metrics.names_for(task)[0]
    if metrics.is_custom(name):
        return name, spec.direction or "min"
    for params in reversed(fixed.values()):
        stem, key, default = boosters.METRICS.get(str(params.get("objective")), ("", "", None))
        if stem and task == "regression" and spec.metric in (None, stem):
            name = f"{stem}@{params.get(key, default)}" if key else stem
    with located("metric" if spec.metric else "params"):
        found = metrics.named(name)
    if not found.fits(task):
        fitting = [one for one, each in metrics.METRICS.items() if each.fits(task)]
        raise InputError(f"metric: {name} does not fit {task}. Use {listed(fitting)}.")
    if spec.direction not in (None, found.direction):
        raise InputError(
            f'direction: "{spec.direction}" seeks the worst {name}. Set "{found.direction}", or '
            "remove it."
        )
    return name, found.direction


def _check_domain(metric: str, data: Dataset) -> None:
    aim = aims.of(metric)
    if aim is None:
        return
    sets = data.train, *data.valid.values(), data.test
    y = np.concatenate([rows.y for rows in sets if rows])
    if aim.kind == "relative":
        needed, wrong = "other than 0", y[y == 0]
    elif aim.power == 2:
        needed, wrong = "above 0", y[y <= 0]
    elif aim.is_positive:
        needed, wrong = "of 0 or more", y[y < 0]
    else:
        return
    if len(wrong):
        raise InputError(
            f"data.label: {metric} needs labels {needed}, and one is {wrong.min():g}. Remove "
            "those rows, or choose another objective and metric."
        )


def _check_margin(plan: TrainingPlan, data: Dataset) -> None:
    """Refuse an exposure or a forecast that is given in place of its logarithm."""
    if data.train.margin is None or boosters.link_of(plan.training) not in ("exp", "expm1"):
        return
    largest = data.train.margin.max()
    if largest > LARGEST_LOGARITHM:
        raise InputError(
            f"data.margin: with {plan.metric} a margin is a logarithm, and "
            f"{listed(data.encoding.margin)} reaches {largest:g}. Give the logarithm of that "
            'column, or set metric to "rmse" for a margin in the label\'s units.'
        )


def check_labels(plan: TrainingPlan, data: Dataset, folder: Path) -> None:
    """That the objective can learn these labels, and that the metric can score them."""
    training = plan.training
    objectives = (training.choose({MODEL: name})[1].get("objective") for name in training.boosters)
    names = {boosters.METRICS[one][0] for one in map(str, objectives) if one in boosters.METRICS}
    for name in plan.metric, *sorted(names):
        _check_domain(name, data)
    _check_margin(plan, data)
    rows, classes = data.validation, plan.training.data.classes
    if metrics.is_custom(plan.metric) or plan.metric == "r2":
        rng = np.random.default_rng(0)
        guesses = rng.dirichlet(np.ones(max(2, classes)), len(rows.y))
        guesses = guesses if data.task == "multiclass" else guesses[:, 0]
        guesses = guesses + (0 if classes else rows.y.mean())
        with located(f"metric: {plan.metric}"), usercode.running(folder):
            if not np.isfinite(Scorer(plan, rows, [str(folder)]).value(guesses)):
                raise InputError("it is not finite on the validation set. Choose another metric.")
