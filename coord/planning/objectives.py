"""What a study's objective and metric say of its task, and of each other."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from coord import boosters, metrics
from coord.base import usercode
from coord.data.encoded_data import Dataset
from coord.errors import InputError, listed, located
from coord.metrics.scoring import Scorer
from coord.schema import Config, Note, StudyFile, TrainingPlan, warning
from coord.schema.spec import ByBooster, Direction, Spec, Task

MEAN = -1.0  # In the place of a quantile.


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
    """The metric chooses among models, and the objective decides what each of them estimates."""
    stem, _, level = plan.metric.partition("@")
    wanted = {"rmse": MEAN, "r2": MEAN, "mae": 0.5, "quantile": float(level or 0.5)}.get(stem)
    notes = []
    for name, booster in plan.training.boosters.items():
        objective, info = booster.params.get("objective"), boosters.info(name)
        kind, key, default = info.METRICS.get(str(objective), ("", "", None))
        gives = float(booster.params.get(key, default or 0)) if kind == "quantile" else MEAN
        gives = 0.5 if objective in info.MEDIANS else gives
        is_searched = {"objective", key} & set(booster.names.values()) and not plan.portfolio
        if wanted is not None and gives != wanted and not is_searched:
            said = ("the mean" if at == MEAN else f"the {at:g} quantile" for at in (wanted, gives))
            problem = (
                f"{plan.metric} is best for {next(said)}, and {name} will estimate {next(said)}"
            )
            notes.append(warning(f"{problem}. Set {_fix(info, wanted, gives)}."))
    return notes


def _fix(info: boosters.Info, wanted: float, gives: float) -> str:
    if wanted == MEAN:
        return f"metric to quantile@{gives:g}, or remove params.objective"
    name, key = next((name, one[1]) for name, one in info.METRICS.items() if one[0] == "quantile")
    return f"params.objective={name} and params.{key}={wanted:g}"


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


def check_labels(plan: TrainingPlan, data: Dataset, folder: Path) -> None:
    """That the objective can learn these labels, and that the metric can score them."""
    objectives = (str(one.params.get("objective")) for one in plan.training.boosters.values())
    stems = {boosters.METRICS.get(one, [""])[0] for one in objectives}
    stems.add(plan.metric.partition("@")[0])
    lowest = min(rows.y.min() for rows in (data.train, *data.valid.values()))
    for stem in stems & {"poisson", "tweedie", "gamma", "rmsle"}:
        if lowest < 0 or (lowest == 0 and stem == "gamma"):
            needed = "above 0" if stem == "gamma" else "of 0 or more"
            raise InputError(
                f"data.label: {stem} needs labels {needed}, and one is {lowest:g}. Remove those "
                "rows, or choose another objective and metric."
            )
    rows, classes = data.validation, plan.training.data.classes
    if metrics.is_custom(plan.metric) or plan.metric == "r2":
        rng = np.random.default_rng(0)
        guesses = rng.dirichlet(np.ones(max(2, classes)), len(rows.y))
        guesses = guesses if data.task == "multiclass" else guesses[:, 0]
        guesses = guesses + (0 if classes else rows.y.mean())
        with located(f"metric: {plan.metric}"), usercode.running(folder):
            if not np.isfinite(Scorer(plan, rows, [str(folder)]).value(guesses)):
                raise InputError("it is not finite on the validation set. Choose another metric.")
