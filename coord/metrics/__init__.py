"""Score predictions."""

from coord.metrics.builtin import METRICS, is_custom, named, names_for, score_all, wants_classes
