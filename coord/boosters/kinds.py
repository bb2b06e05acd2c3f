"""What a kind of member declares about itself, as `KIND` in its folder's `kind.py`.

Every folder also has `training.py`, and `portable.py` unless the engine holds all of its models. It
needs another module only for what it declares here, and protocol.py says what each module holds.
Planning refuses a study that asks a kind for anything else.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from coord.boosters.dimensions import Spaces
from coord.boosters.objectives import Objectives
from coord.boosters.parameters import Parameters
from coord.schema import Config, DataPlan

# Nanoseconds for each row of many, on one core of a usual server.
TREE, LEAF, WALKED_TREE = 1.2, 0.05, 60
BINNING = 20  # For each feature.
ANY_MODEL = 3000
MOST_SWEPT_LEAVES = 256
LEAF_ROWS = 10  # About the fewest, on average.


def always(params: Config) -> bool:
    return True


def never(params: Config) -> bool:
    return False


def trees_nanoseconds(data: DataPlan, rounds: int, leaves: float) -> float:
    """Return about how long the engine takes for a row, with trees of so many leaves."""
    leaves = min(leaves, data.rows / LEAF_ROWS)
    tree = TREE + LEAF * leaves if leaves <= MOST_SWEPT_LEAVES else WALKED_TREE
    return rounds * data.outputs * tree + BINNING * data.features


def _any_model(data: DataPlan, params: Config, rounds: int) -> float:
    return ANY_MODEL


def _no_histograms(params: Config, rows: int, levels: np.ndarray) -> float:
    return 0


@dataclass(frozen=True)
class Gpu:
    """How a kind trains on a GPU."""

    installation: str  # How to get a build of the library that does.
    dropped: tuple[str, ...] = ()  # Parameters that a fit refuses or ignores there.
    most_categories: int | None = None  # In one column.
    spills: bool = True  # It can train on rows whose bins do not fit in memory.
    faster_from_rows: int = 1_000_000  # Until jobs have been timed.


@dataclass(frozen=True)
class Actors:
    """How several actors share one of a kind's jobs."""

    on_gpus: bool = False
    dropped: tuple[str, ...] = ()  # Parameters that such a job refuses or ignores.


@dataclass(frozen=True)
class Memory:
    """The bytes that a fit takes for each cell of its table, and the size of its histograms."""

    per_cell: float = 8
    per_batched_cell: float = 8  # For a table that came in batches.
    per_tight_cell: float = 8  # Likewise, when memory is short and the fit may spill to files.
    # The bins that it keeps while it grows a tree, from the parameters, the number of rows, and
    # each feature's number of distinct values.
    histogram_bins: Callable[[Config, int, np.ndarray], float] = _no_histograms


@dataclass(frozen=True)
class OptionalMember:
    """How a kind joins a default blend, where the workers have its library and there is time.

    It must take categories and gaps, and predict without its library.
    """

    fit_seconds: Callable[[DataPlan, Config], float]  # About, on one core, with those parameters.
    import_seconds: float
    import_bytes: float
    gain: str = ""  # For a kind with an extra. It completes "A blend would also try ...".


@dataclass(frozen=True)
class Kind:
    """A kind of member. By default it trains on one CPU, from a full table of numbers."""

    model_file: str  # The name of its model in a study folder.
    objectives: Objectives  # They also say which tasks it can learn.
    spaces: Spaces
    parameters: Parameters = field(default_factory=Parameters)
    memory: Memory = field(default_factory=Memory)
    # About how long a model with these parameters and rounds takes to predict a row of many.
    row_nanoseconds: Callable[[DataPlan, Config, int], float] = _any_model

    library: str | None = None  # The module that it imports. None if NumPy is enough.
    distribution: str | None = None  # The library's name on PyPI, if that is another.
    extra: str | None = None  # The extra of coord that installs the library, if it is optional.
    predicts_without_library: bool = False  # Only `start` and gpu.py import it.
    optional: OptionalMember | None = None

    feature_bits: int = 64  # Of the floats that it reads features as.
    takes_categories: bool = False
    takes_missing: bool = False  # If not, its trained model is to refuse a new row with a gap.
    takes_margins: bool = False
    takes_sparse: bool = False
    takes_batches: bool = False  # Those of a table that is larger than memory: batches.py.

    # Whether, with these parameters, training can go on from a saved model.
    can_resume: Callable[[Config], bool] = never
    # Whether a model can be cut back to an earlier round. Only then does a job stop early.
    can_cut: Callable[[Config], bool] = never

    gpu: Gpu | None = None  # gpu.py
    actors: Actors | None = None  # distributed.py
    explains: bool = False  # explaining.py
    has_trees: bool = False  # Such as the engine and ONNX can hold: trees.py.
    has_graph: bool = False  # Of ONNX's other operators: graph.py.
    has_script: bool = False  # Its part of reproduce.py: script.py.
