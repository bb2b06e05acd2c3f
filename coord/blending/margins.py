"""The scale on which a study's members are averaged, and the way back from it."""

import numpy as np

from coord.portable import averaging
from coord.portable.averaging import Link
from coord.schema import TrainingPlan
from coord.schema.results import Calibration

_LINKS: dict[str, Link] = {"binary": "logit", "multiclass": "log"}


def link_of(plan: TrainingPlan) -> Link:
    if not plan.members.is_calibrated:
        return "identity"
    return _LINKS.get(plan.training.task, "identity")


def predictions(
    link: Link, margins: np.ndarray, calibration: Calibration | None = None
) -> np.ndarray:
    if calibration:
        margins = averaging.calibrated(margins, calibration.scale, calibration.centre)
    return averaging.to_predictions(link, margins)
