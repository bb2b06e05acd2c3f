"""Members are averaged as margins: log-odds for classes, and otherwise what they predict."""

import numpy as np
from scipy.special import expit, logit, softmax

from coord.portable.runtime import LEAST
from coord.schema import Task
from coord.schema.events import Calibration


def of(task: Task, predictions: np.ndarray) -> np.ndarray:
    if task == "binary":
        return np.asarray(logit(np.clip(predictions, LEAST, 1 - LEAST, dtype=np.float64)))
    return np.log(np.maximum(predictions, LEAST)) if task == "multiclass" else predictions


def predictions(task: Task, margins: np.ndarray, how: Calibration | None = None) -> np.ndarray:
    if how and how.scale != 1:
        margins = how.scale * margins + (1 - how.scale) * np.array(how.centre)
    if task == "binary":
        return np.asarray(expit(margins))
    return np.asarray(softmax(margins, axis=1)) if task == "multiclass" else margins
