"""Score predictions."""

from coord.metrics.builtin import (
    METRICS,
    SCORERS,
    is_custom,
    is_one_sided,
    is_users_metric,
    main_name,
    named,
    names_for,
    score_all,
    wants_classes,
)
