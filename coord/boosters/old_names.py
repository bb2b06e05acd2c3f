"""Names that some callers still use. Each has its successor in `Kind` or in `coord.boosters`."""

from functools import partial
from types import SimpleNamespace

from coord.boosters import jobs, parts
from coord.boosters.folders import kind, script
from coord.schema import BoosterName


def info(name: BoosterName) -> SimpleNamespace:
    declared = kind(name)
    return SimpleNamespace(
        ALWAYS=declared.parameters.always,
        FEATURE_BITS=declared.feature_bits,
        FOR_SPARSE={} if declared.takes_sparse else None,
        GPU_BUILD=declared.gpu.installation if declared.gpu else "",
        NEEDS_FINITE=declared.parameters.needs_finite,
        NOT_ON_ACTORS=" ".join(jobs.refused_on_actors(name)),
        PER_FEATURE=declared.parameters.per_feature,
        SHARES_JOBS=declared.actors is not None,
        TRAIN_CALL=script(name).TRAIN_CALL if declared.has_script else "",
        can_resume=declared.can_resume,
    )


def anatomy(name: BoosterName) -> SimpleNamespace:
    return SimpleNamespace(
        head=partial(parts.head, name),
        contributions=partial(parts.contributions, name),
        trees=partial(parts.trees, name),
    )
