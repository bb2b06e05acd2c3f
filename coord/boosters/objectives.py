"""How a kind of member describes the losses that it can learn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from coord.metrics.aims import Aim
from coord.schema import Config, Task, Training


@dataclass(frozen=True)
class ObjectiveMetric:
    """The metric that judges an objective, where RMSE would misjudge it."""

    stem: str
    parameter: str | None = None  # Its value follows the "@" in the metric's name.
    default: float | None = None  # Of that parameter.

    def name(self, params: Config) -> str:
        """Return the metric's whole name, such as "quantile@0.9"."""
        if self.parameter is None:
            return self.stem
        return f"{self.stem}@{params.get(self.parameter, self.default)}"


def _no_objective(aim: Aim) -> Config | None:
    return None


@dataclass(frozen=True)
class Objectives:
    """A kind's objectives, by the values that its parameter "objective" takes."""

    # The tasks that it can learn, each with its default first. An objective that is listed under
    # no task is a regression's.
    by_task: Mapping[Task, tuple[str, ...]]
    metrics: Mapping[str, ObjectiveMetric] = field(default_factory=dict)
    # The parameters with which it learns a deviance or a quantile, or None if it cannot. For a
    # relative error, it is to learn the median.
    for_aim: Callable[[Aim], Config | None] = _no_objective

    # Those that cannot be trained under monotone constraints.
    not_monotone: tuple[str, ...] = ()
    # The parameters of a loss that is absolute error beyond a width, from the labels' median and
    # that width. It stands in for a median that cannot be trained under monotone constraints.
    huber: Callable[[float, float], Config] | None = None

    # coord gives these objectives labels of a usual size, and converts the model afterwards. A kind
    # that lists any has a rescaling.py.
    on_any_scale: tuple[str, ...] = ()  # They learn the same from a label in other units.
    at_any_origin: tuple[str, ...] = ()  # They learn the same from a label with another origin.
    on_log_scale: tuple[str, ...] = ()  # Other units only add a constant to their raw scores.

    @property
    def for_numbers(self) -> str | None:
        """The default objective of a regression, if the kind has one."""
        return self.by_task["regression"][0] if "regression" in self.by_task else None

    def for_task(self, training: Training) -> Config:
        """Return the default objective of the study's task, with the number of several classes."""
        params: Config = {"objective": self.by_task[training.task][0]}
        if training.task == "multiclass":
            params["num_class"] = training.data.classes
        return params
