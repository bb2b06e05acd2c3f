"""What XGBoost can do."""

import numpy as np

from coord.boosters.kinds import Actors, Gpu, Kind, Memory, always, trees_nanoseconds
from coord.boosters.xgboost.objectives import OBJECTIVES
from coord.boosters.xgboost.parameters import PARAMETERS
from coord.boosters.xgboost.spaces import SPACES
from coord.schema import Config, DataPlan

_UNLIMITED_DEPTH = 30  # What a max_depth of 0 counts as.
_ROWS_IN_LEAF = 3  # About the fewest.


def _histogram_bins(params: Config, rows: int, levels: np.ndarray) -> float:
    bins_per_leaf = np.minimum(levels, float(params.get("max_bin", 256))).sum()
    depth = float(params.get("max_depth", 6)) or _UNLIMITED_DEPTH
    return float(bins_per_leaf * min(2**depth, rows / _ROWS_IN_LEAF))


def _row_nanoseconds(data: DataPlan, params: Config, rounds: int) -> float:
    depth = float(params.get("max_depth", 6)) or _UNLIMITED_DEPTH
    return trees_nanoseconds(data, rounds, float(params.get("max_leaves") or 2 ** (depth - 1)))


def _can_cut(params: Config) -> bool:
    # With DART or a linear booster, each round changes earlier ones.
    return params.get("booster") not in ("dart", "gblinear") and not params.get("rate_drop")


KIND = Kind(
    model_file="model.ubj",
    objectives=OBJECTIVES,
    spaces=SPACES,
    parameters=PARAMETERS,
    memory=Memory(
        per_cell=14, per_batched_cell=5.5, per_tight_cell=0.0, histogram_bins=_histogram_bins
    ),
    row_nanoseconds=_row_nanoseconds,
    library="xgboost",
    feature_bits=32,
    takes_categories=True,
    takes_missing=True,
    takes_margins=True,
    takes_sparse=True,
    takes_batches=True,
    can_resume=always,
    can_cut=_can_cut,
    gpu=Gpu(
        "XGBoost 3.5 needs a CUDA 13 driver. With CUDA 12, install xgboost-cu12 in its place.",
        spills=False,  # On CUDA, its external memory takes no batches of NumPy's.
    ),
    actors=Actors(on_gpus=True),
    explains=True,
    has_trees=True,
    has_script=True,
)
