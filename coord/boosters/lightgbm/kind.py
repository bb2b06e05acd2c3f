"""What LightGBM can do."""

import numpy as np

from coord.boosters.kinds import Actors, Gpu, Kind, Memory, trees_nanoseconds
from coord.boosters.lightgbm.objectives import OBJECTIVES
from coord.boosters.lightgbm.parameters import PARAMETERS, is_forest
from coord.boosters.lightgbm.spaces import SPACES
from coord.schema import Config, DataPlan

_LEAST_ROWS_IN_BIN = 3


def _histogram_bins(params: Config, rows: int, levels: np.ndarray) -> float:
    most_bins = min(float(params.get("max_bin", 255)), rows / _LEAST_ROWS_IN_BIN)
    bins_per_leaf = np.minimum(levels, most_bins).sum()
    return float(bins_per_leaf * float(params.get("num_leaves", 31)))


def _row_nanoseconds(data: DataPlan, params: Config, rounds: int) -> float:
    return trees_nanoseconds(data, rounds, float(params.get("num_leaves", 31)))


def _can_resume(params: Config) -> bool:
    return not is_forest(params)


def _can_cut(params: Config) -> bool:
    return params.get("boosting") != "dart"  # Each of its rounds changes earlier ones.


KIND = Kind(
    model_file="model.txt",
    objectives=OBJECTIVES,
    spaces=SPACES,
    parameters=PARAMETERS,
    memory=Memory(
        per_cell=3, per_batched_cell=2.2, per_tight_cell=1.05, histogram_bins=_histogram_bins
    ),
    row_nanoseconds=_row_nanoseconds,
    library="lightgbm",
    takes_categories=True,
    takes_missing=True,
    takes_margins=True,
    takes_sparse=True,
    takes_batches=True,
    can_resume=_can_resume,
    can_cut=_can_cut,
    gpu=Gpu(
        installation=(
            "LightGBM's wheel has no CUDA. To build it, install the CUDA toolkit and NCCL with "
            "its headers (libnccl-dev), and run `pip install --force-reinstall "
            "--no-deps --no-binary lightgbm -C cmake.define.USE_CUDA=ON lightgbm`."
        ),
        # Its CUDA learner ignores the first three. For linear leaves, it moves to one actor's CPU.
        dropped=("monotone_constraints", "max_depth", "max_delta_step", "linear_tree"),
        # Its set of a split's categories is a word short if the highest code is a multiple of 32,
        # and with over 256 it reads past a buffer.
        most_categories=32,
    ),
    actors=Actors(dropped=("linear_tree",)),
    explains=True,
    has_trees=True,
    has_script=True,
)
