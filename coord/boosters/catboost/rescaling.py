"""Change the units of a saved CatBoost model."""

import numpy as np

from coord.boosters.catboost.models import LOG_LABELS, load


def rescaled(content: bytes, factor: float, shift: float) -> bytes:
    fitted = load(content)
    scale, bias = fitted.model.get_scale_and_bias()
    fitted.model.set_scale_and_bias(scale * factor, np.sum(bias) * factor + shift)
    return fitted.save()


def with_log_labels(content: bytes, is_on: bool) -> bytes:
    fitted = load(content)
    fitted.model.get_metadata()[LOG_LABELS] = "true" if is_on else ""
    return fitted.save()
