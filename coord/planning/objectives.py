"""What a study's objective and metric say of its task, of its labels, and of each other."""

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
from coord.schema import (
    MODEL,
    BoosterName,
    ByBooster,
    Config,
    Note,
    StudyFile,
    TrainingPlan,
    warning,
)
from coord.schema.spec import Direction, Spec, Task

LARGEST_LOGARITHM = 50  # No exposure is e to this power.
GAMMA_POWER = 2  # Of Tweedie's deviance.


def with_main_name(study: StudyFile) -> StudyFile:
    """Return the study with its metric under the main name, and the direction that goes with it.

    The name of a function's or a command's metric is the user's own, and stays.
    """
    spec = study.spec
    if not spec.data or not spec.metric:
        return study
    name = metrics.main_name(spec.metric)
    if name == spec.metric:
        return study
    changes: Config = {"metric": name}
    if name.startswith(metrics.SCORERS):
        changes["direction"] = spec.direction or "max"
    elif spec.metric.startswith("neg_") and spec.direction == "max":
        changes["direction"] = "min"
    return replace(study, spec=spec.model_copy(update=changes))


def check_name(spec: Spec) -> None:
    """Refuse an unknown metric before the table is read."""
    if not spec.metric:
        return
    if not metrics.is_custom(spec.metric):
        with located("metric"):
            metrics.named(spec.metric)
    elif not spec.direction:
        raise InputError('direction: a metric of your own needs one. Set "min" or "max".')


def metric(spec: Spec, task: Task, fixed: ByBooster) -> tuple[str, Direction]:
    """Return the study's metric and its direction. An objective in `params` may choose them."""
    name = spec.metric or metrics.names_for(task)[0]
    if metrics.is_custom(name):
        return name, spec.direction or "min"
    if task == "regression":
        name = _metric_of_objective(spec, fixed) or name
    with located("metric" if spec.metric else "params"):
        known = metrics.named(name)
    if not known.fits(task):
        fitting = [other for other, candidate in metrics.METRICS.items() if candidate.fits(task)]
        raise InputError(f"metric: {name} does not fit {task}. Use {listed(fitting)}.")
    if spec.direction not in (None, known.direction):
        raise InputError(
            f'direction: "{spec.direction}" seeks the worst {name}. Set "{known.direction}", or '
            "remove it."
        )
    return name, known.direction


def _metric_of_objective(spec: Spec, fixed: ByBooster) -> str | None:
    """Return the metric of the first objective that has its own, unless the study names another."""
    for params in fixed.values():
        objective_metric = boosters.METRICS.get(str(params.get("objective")))
        if objective_metric and spec.metric in (None, objective_metric.stem):
            return objective_metric.name(params)
    return None


def disagreements(plan: TrainingPlan) -> list[Note]:
    """Say what the metric made each kind learn, and where the study named something else."""
    aim = aims.of(plan.metric)
    if aim is None:
        return []
    notes = []
    for model, booster in plan.training.boosters.items():
        chosen = plan.training.defaults.get(model, {})
        if "objective" in booster.names.values() and not plan.portfolio:
            continue  # The study's own space searches it.
        if plan.training.log_labels:
            notes.append(_chosen(plan, f"{model} learns log(1 + label)"))
        elif "objective" in chosen:
            notes.append(_chosen(plan, f"{model} starts with the objective {chosen['objective']}"))
            if booster.params.keys() & chosen.keys():
                notes += _disagreements(plan, model, aim)
        else:
            notes += _disagreements(plan, model, aim)
    return notes


def _chosen(plan: TrainingPlan, wording: str) -> Note:
    return Note(f"For {plan.metric}, {wording}. params.objective overrules that.")


def _disagreements(plan: TrainingPlan, model: BoosterName, wanted: Aim) -> list[Note]:
    """Warn if `params` estimates another thing than the metric wants. Neither is overruled."""
    _, params = plan.training.choose({MODEL: model})
    estimated = boosters.aim_of(model, params)
    searched = plan.training.boosters[model].names.values()
    objective_metrics = boosters.kind(model).objectives.metrics.values()
    is_searched = any(metric.parameter in searched for metric in objective_metrics)
    if estimated is None or is_searched or _in_words(estimated) == _in_words(wanted):
        return []
    return [
        warning(
            f"{plan.metric} is best for {_in_words(wanted)}, and with these params {model} will "
            f"estimate {_in_words(estimated)}. Take that out of params, or remove metric."
        )
    ]


def _in_words(aim: Aim) -> str:
    wordings = {
        "quantile": f"the {aim.level:g} quantile",
        "log": "the mean of log(1 + label)",
        "relative": "the median weighted by 1 / |label|",
    }
    return wordings.get(aim.kind, "the mean")


def check_labels(plan: TrainingPlan, data: Dataset, folder: Path) -> None:
    """Refuse labels that an objective cannot learn, or that the metric cannot score."""
    objective_metrics = set()
    for model in plan.training.boosters:
        _, params = plan.training.choose({MODEL: model})
        objective = str(params.get("objective"))
        if objective in boosters.METRICS:
            objective_metrics.add(boosters.METRICS[objective].stem)
    for name in plan.metric, *sorted(objective_metrics):
        _check_domain(name, data)
    _check_margin(plan, data)
    if metrics.is_custom(plan.metric) or plan.metric == "r2":
        _check_is_finite(plan, data, folder)


def _check_domain(metric: str, data: Dataset) -> None:
    aim = aims.of(metric)
    if aim is None:
        return
    y = np.concatenate([rows.y for rows in data.sets.values()])
    if aim.kind == "relative":
        needed = "other than 0"
        wrong = y[y == 0]
    elif aim.power == GAMMA_POWER:
        needed = "above 0"
        wrong = y[y <= 0]
    elif aim.is_positive:
        needed = "of 0 or more"
        wrong = y[y < 0]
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


def _check_is_finite(plan: TrainingPlan, data: Dataset, folder: Path) -> None:
    """Refuse a metric that cannot score random guesses on the validation set."""
    rows = data.validation
    classes = plan.training.data.classes
    guesses = np.random.default_rng(0).dirichlet(np.ones(max(2, classes)), len(rows.y))
    if data.task != "multiclass":
        guesses = guesses[:, 0]
    if not classes:
        guesses = guesses + rows.y.mean()
    with located(f"metric: {plan.metric}"), usercode.running(folder):
        if not np.isfinite(Scorer(plan, rows, [str(folder)]).value(guesses)):
            raise InputError("it is not finite on the validation set. Choose another metric.")
