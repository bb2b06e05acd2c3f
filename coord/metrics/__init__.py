"""Score predictions."""

from coord.metrics.builtin import (
    METRICS,
    SCORERS,
    is_custom,
    is_one_sided,
    main_name,
    named,
    names_for,
    score_all,
    wants_classes,
)
