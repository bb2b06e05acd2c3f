"""What an objective says of a study: its task, what its model estimates, and its link."""

from coord.boosters.folders import kind
from coord.metrics import aims
from coord.metrics.aims import Aim
from coord.portable.links import Link
from coord.schema import BOOSTERS, BoosterName, Config, Task, Training

# The metric of each objective that RMSE would misjudge, over all kinds.
METRICS = {
    objective: metric
    for name in BOOSTERS
    for objective, metric in kind(name).objectives.metrics.items()
}


def task_of(objective: object) -> Task:
    """Return the task that an objective of any kind is for."""
    for name in BOOSTERS:
        for task, objectives in kind(name).objectives.by_task.items():
            if objective in objectives:
                return task
    return "regression"


def objective_problem(training: Training, params: Config) -> str | None:
    """Return what is wrong with the objective in `params`, if it is for another task.

    A library trains with such an objective without complaint, and its scores mean nothing.
    """
    objective = params.get("objective")
    if objective is None or training.task == task_of(objective):
        return None
    return f"that objective does not predict what the task {training.task} needs"


def aim_of(name: BoosterName, params: Config) -> Aim | None:
    """Return what a model of numbers estimates with these parameters."""
    metric = kind(name).objectives.metrics.get(str(params.get("objective")))
    return aims.of(metric.name(params) if metric else "rmse")


def link_of(training: Training) -> Link:
    """Return how the study's raw scores, and so its margins, become predictions."""
    if training.task == "binary":
        return "sigmoid"
    if training.task == "multiclass":
        return "softmax"
    name, params = training.choose({})
    if params.get("objective") in kind(name).objectives.on_log_scale:
        return "exp"
    return "expm1" if training.log_labels else "identity"
