"""The terms in which every booster describes its parameters and its spaces."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coord.schema import Config, DataPlan, Dimension, Task, Training
from coord.storage import Matrix

# Why a parameter is reserved.
BUDGET = "search.max_budget sets the rounds"
STOPPING = "every job stops early by itself"
THREADS = "resources.cpus sets the threads"
DEVICE = "resources.gpus chooses the device"
SEED = "search.seed sets every seed"
METRIC = 'the top-level "metric" sets it'
ACTORS = "resources.actors spreads a job over machines"
FILES = "workers read and write only the store"
CLASSES = "the label decides it"

RATE = "learning_rate"
ONE_HOT = 100_000  # With this many, every split on a category sets one value against the rest.
# Each way to bin the data is another copy of it in every slot.
MOST_CELLS_TO_COPY = 5_000_000
FAR = 10  # Standard deviations, for an outlier.


@dataclass(frozen=True)
class Condition:
    """It is met if any of `keys` has a value that passes."""

    keys: tuple[str, ...]
    passes: Callable[[Any], bool]
    wording: str
    by_default: bool = False
    hint: str = ""


@dataclass(frozen=True)
class Override:
    """The booster changes a value if those of `keys` pass. Each key has its default."""

    keys: Config
    passes: Callable[..., bool]
    wording: str

    def holds(self, params: Config) -> bool:
        return self.passes(*(params.get(key, default) for key, default in self.keys.items()))


def one_of(key: str, *values: str, hint: str = "") -> Condition:
    return Condition((key,), lambda v: v in values, f"{key} is {' or '.join(values)}", hint=hint)


def none_of(key: str, *values: str) -> Condition:
    return Condition((key,), lambda v: v not in values, f"{key} is not {' or '.join(values)}", True)


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int
    has_classes: bool
    most_categories: int
    is_fine: bool  # A column has more values than the boosters have bins by default.
    has_outliers: bool
    is_finite: bool = True

    @classmethod
    def of(cls, data: DataPlan, train: Matrix) -> "Shape":
        if train.is_sparse:
            return cls(data.rows, data.features, bool(data.classes), 0, False, False)
        sample = train.x[:: max(1, len(train.y) // 5000)]
        ordered = np.sort(sample, axis=0)
        is_new = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
        counts = (1 + is_new.sum(axis=0)).tolist()
        numbers = set(range(data.features)) - set(data.categorical)
        most = max((counts[index] for index in data.categorical), default=0)
        is_fine = any(counts[index] > 256 for index in numbers)
        doubtful = (i for i in _far_reaching(train, sample) if i in numbers and counts[i] > 10)
        has_outliers = any(_has_outliers(train.x[:, index]) for index in doubtful)
        return cls(data.rows, data.features, bool(data.classes), most, is_fine, has_outliers)

    @property
    def is_cheap_to_copy(self) -> bool:
        return self.rows * self.features <= MOST_CELLS_TO_COPY


def _far_reaching(train: Matrix, sample: np.ndarray) -> list[int]:
    """The columns that a sample's mean and spread do not clear of having outliers."""
    low, high = train.ends
    with np.errstate(all="ignore"):
        scale, known = np.fmax(-low, high), np.count_nonzero(~np.isnan(sample), axis=0)
        mean = np.nansum(sample / scale, axis=0) / known
        spread = np.sqrt(np.nansum(np.square(sample / scale - mean), axis=0) / known)
        reach = np.fmax(high / scale - mean, mean - low / scale)
    return list(map(int, np.flatnonzero(~(reach < 0.6 * FAR * spread))))


def _has_outliers(column: np.ndarray) -> bool:
    known = column[~np.isnan(column)]
    if not np.isfinite(known).all():
        return True
    scaled = known / (np.abs(known).max(initial=0) or 1)  # Or its squares could overflow.
    return len(known) > 0 and bool(np.abs(scaled - scaled.mean()).max() > FAR * scaled.std())


def number(low: float, high: float, log: bool = True, **when: list[Any]) -> Dimension:
    kind: Any = "int" if isinstance(low, int) else "float"
    return Dimension(type=kind, low=low, high=high, log=log, when=when)


def choice(*values: Any) -> Dimension:
    return Dimension(type="choice", values=list(values))


def for_task(objectives: dict[Task, tuple[str, ...]], training: Training) -> Config:
    classes = {"num_class": training.data.classes} if training.task == "multiclass" else {}
    return {"objective": objectives[training.task][0], **classes}


def probe_table() -> tuple[Training, Matrix]:
    """For a short fit that takes a job's path, with a category."""
    x = np.random.default_rng(0).integers(9, size=(256, 4)).astype(float)
    shape: Config = {"rows": len(x), "features": 4, "categorical": [3], "classes": 0}
    data = DataPlan(encoding="", train="", valid=[], test=None, **shape)
    return Training(data=data, task="regression", boosters={}), Matrix(x, x[:, 0].copy())


def brief(error: Exception) -> str:
    """A booster's error without its C++ file names and stack."""
    text = str(error).partition("Stack trace")[0]
    text = re.sub(r"^\[[\d:]+\] \S+: | at /\S+, line \d+|\S+\.(?:cpp|h):\d+: ", "", text)
    return " ".join(text.split()).rstrip(" .")
