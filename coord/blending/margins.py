"""Members are averaged as margins: log-odds for classes, and otherwise what they predict."""

import numpy as np

from coord.portable import averaging, links
from coord.portable.averaging import LEAST_PROBABILITY as LEAST
from coord.schema import Task
from coord.schema.events import Calibration


def link(task: Task) -> averaging.Link:
    if task == "binary":
        return "logit"
    return "log" if task == "multiclass" else "identity"


def of(task: Task, predictions: np.ndarray) -> np.ndarray:
    if task == "binary":
        chance = np.clip(predictions, LEAST, 1 - LEAST, dtype=np.float64)
        return np.asarray(np.log(chance / (1 - chance)))
    return np.log(np.maximum(predictions, LEAST)) if task == "multiclass" else predictions


def predictions(task: Task, margins: np.ndarray, how: Calibration | None = None) -> np.ndarray:
    if how and how.scale != 1:
        margins = how.scale * margins + (1 - how.scale) * np.array(how.centre)
    if task == "binary":
        return links.applied("sigmoid", margins)
    return links.applied("softmax", margins) if task == "multiclass" else margins
