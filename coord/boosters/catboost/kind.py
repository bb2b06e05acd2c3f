"""What CatBoost can do."""

import numpy as np

from coord.boosters.catboost.objectives import OBJECTIVES
from coord.boosters.catboost.parameters import PARAMETERS, PENALTIES
from coord.boosters.catboost.spaces import SPACES
from coord.boosters.kinds import Gpu, Kind, Memory, always
from coord.schema import Config


def _histogram_bins(params: Config, rows: int, levels: np.ndarray) -> float:
    bins_per_leaf = np.minimum(levels, float(params.get("border_count", 254))).sum()
    return float(bins_per_leaf * 2 ** float(params.get("depth", 6)))


KIND = Kind(
    model_file="model.cbm",
    objectives=OBJECTIVES,
    spaces=SPACES,
    parameters=PARAMETERS,
    memory=Memory(
        per_cell=8, per_batched_cell=14.0, per_tight_cell=14.0, histogram_bins=_histogram_bins
    ),
    library="catboost",
    extra="catboost",
    feature_bits=32,
    takes_categories=True,
    takes_missing=True,
    takes_margins=True,
    takes_batches=True,
    can_resume=always,
    can_cut=always,
    gpu=Gpu(
        installation="CatBoost's wheel includes CUDA, and needs only NVIDIA's driver.",
        dropped=(
            "rsm",
            "monotone_constraints",
            "approx_on_full_history",
            "ctr_leaf_count_limit",
            "store_all_simple_ctr",
            "sampling_frequency",
            "random_score_type",
            "penalties_coefficient",
            *PENALTIES,
        ),
    ),
    explains=True,
    has_graph=True,
    has_script=True,
)
