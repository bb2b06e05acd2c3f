"""What a booster's folder provides: one protocol for each of its modules.

`info`, `spaces` and `script` import no library, so a client plans a study without it.
"""

from collections.abc import Hashable, Iterator
from typing import Any, Protocol

import numpy as np

from coord.boosters.common import Condition, Override, Shape
from coord.boosters.forests import Head, Tree
from coord.metrics.aims import Aim
from coord.schema import Config, Dimensions, Task, Training
from coord.storage import Matrix
from coord.storage.parts import Batches

Model = bytes | None  # A saved model to go on from.


class Info(Protocol):
    MODEL_FILE: str
    TRAIN_CALL: str  # The library's own, on `params` and `train_set`, for `{rounds}` rounds.
    SHARES_JOBS: bool  # Among several actors. If not, its folder has no `distributed.py`.
    SHARES_GPU_JOBS: bool
    GPU_BUILD: str  # How to get a build of the library that trains on a GPU.
    NOT_ON_GPU: str  # Parameters that a GPU fit refuses or ignores, with spaces between.
    NOT_ON_ACTORS: str  # Likewise, in a job that several actors share.
    OBJECTIVES: dict[Task, tuple[str, ...]]  # The default first. Any other is a regression's.
    # The metric for an objective that RMSE would misjudge, and the parameter that follows its @.
    METRICS: dict[str, tuple[str, str, float | None]]
    MEDIANS: tuple[str, ...]  # Objectives of absolute error.
    NOT_MONOTONE: tuple[str, ...]  # Objectives that cannot be trained under monotone constraints.
    FOR_RARE_CLASSES: Config  # Defaults that bound a leaf's step.
    FOR_CLASS_WEIGHTS: Config  # Defaults with which a weighted fit starts well.
    ALWAYS: Config  # Set in every fit.
    RESERVED: dict[str, str]  # Parameters that coord sets, each with what to use in its place.
    CONDITIONS: dict[str, Condition]  # Without its condition, a parameter has no effect.
    OVERRIDES: tuple[Override, ...]  # Their keys may include `actors`.
    NEUTRAL: Config  # Values that ask for nothing, and so may be ignored.
    FOR_CATEGORIES: str  # Their names, with spaces between, as in the keys of CONDITIONS.
    PER_FEATURE: Config  # Parameters that take a list by feature, each with its neutral entry.
    NEEDS_FINITE: tuple[str, ...]  # Parameters that cannot be on with an infinite feature.
    DEFAULT_RATE: float
    BYTES_PER_CELL: int  # Once binned.
    BATCHED_BYTES: tuple[float, float]  # For a cell that came in batches: with room, and without.
    FOR_SPARSE: Config | None  # Defaults that bound a sparse table's memory. None if it takes none.
    FEATURE_BITS: int  # Of the floats that it compares features as.
    # Objectives that learn the same from a label in other units; from one with another origin;
    # and from one in other units, by adding a constant to a logarithm.
    ON_ANY_SCALE: tuple[str, ...]
    AT_ANY_ORIGIN: tuple[str, ...]
    ON_LOG_SCALE: tuple[str, ...]
    FIX_SCALE: tuple[str, ...]  # Parameters that are in the label's units.
    FIX_ORIGIN: tuple[str, ...]  # Those for which its origin matters too.

    def implied(self, training: Training, params: Config) -> Config:
        """`params`, with what the task and they themselves imply."""

    def aimed(self, aim: Aim) -> Config:
        """Return the parameters for a deviance or a quantile. A relative error takes the median."""

    def huber(self, median: float, width: float) -> Config:
        """Return the parameters for a loss that is absolute error beyond `width`.

        `median` is the labels'.
        """

    def class_weights(self, params: Config, sizes: np.ndarray) -> list[float]:
        """Return what `params` makes a row count for, by class, for classes of those sizes."""

    def histogram_bins(self, params: Config, rows: int, levels: np.ndarray) -> float:
        """How many it keeps while it grows a tree, for features with so many distinct values."""

    def rewrites_rounds(self, params: Config) -> bool:
        """Whether a round changes earlier ones, as in DART, so that a model cannot be cut."""

    def can_resume(self, params: Config) -> bool:
        """Whether training can go on from a saved model."""

    def interactions(self, groups: list[list[int]]) -> Any:
        """`interaction_constraints` as the library takes them."""


class Spaces(Protocol):
    PLAIN_PORTFOLIO: list[Config]
    MIDDLE: Config  # What a starting configuration has where it names no value.
    ONE_CPU_ONLY: tuple[str, ...]  # Dimensions that keep their first value on a GPU or on actors.
    GROWTH: dict[str, float]  # The power of the rows with which a dimension's best value grows.

    def plain(self, fixed: Config) -> Dimensions:
        """For the algorithms whose rungs are rounds."""

    def scaled(self, shape: Shape, fixed: Config) -> Dimensions:
        """For `auto`."""

    def least(self, rows: int) -> dict[str, float]:
        """What a trial that is promoted to so many rows has at least, of those in `GROWTH`."""

    def portfolio(self, rows: int) -> list[Config]:
        """`auto`'s starting configurations."""


class Fitted(Protocol):
    """A trained model. `rounds` uses only that many of its first rounds."""

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray: ...

    def predict_in_bulk(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        """Faster for many rows, if the library allows. The last bits may differ."""

    def save(self, rounds: int | None = None) -> bytes: ...

    def gains(self) -> np.ndarray:
        """What each feature's splits took off the loss."""


class Fit(Protocol):
    """A model in training."""

    @property
    def fitted(self) -> Fitted: ...

    def step(self) -> bool:
        """Train a round. False if there is nothing more to learn."""

    def predict(self) -> list[np.ndarray]:
        """For each of its validation sets, at the cost of the new rounds alone."""


class Trainer(Protocol):
    """`training.py`."""

    PREDICTS_EXACTLY: bool  # `Fit.predict` gives just what the saved model would.

    def aliases(self) -> dict[str, str]:
        """Every accepted parameter name, with its main name."""

    def complete(self, training: Training, params: Config) -> Config:
        """`params` as the booster is to be given them."""

    def refusal(self, training: Training, params: Config, sample: Matrix) -> str | None:
        """Why the booster will not train with `params`, if it will not."""

    def load(self, content: bytes, threads: int = 0) -> Fitted:
        """ValueError for a file that is cut short, on which the library could crash."""

    def rescaled(self, content: bytes, factor: float, shift: float) -> bytes:
        """A saved model whose raw scores are multiplied by `factor`, and then moved by `shift`."""

    def with_log_labels(self, content: bytes, is_on: bool) -> bytes:
        """Return a saved model that says whether its raw scores are log(1 + label).

        If they are, the model that `load` gives has the link "expm1".
        """

    def binning(self, training: Training, params: Config) -> Hashable:
        """Equal for parameters that can train on the same binned data."""

    def bin(self, training: Training, params: Config, sets: list[Matrix], threads: int) -> Any:
        """Train and then the validation sets, as the booster keeps them."""

    def bin_batches(
        self,
        training: Training,
        params: Config,
        train: Batches,
        valid: list[Matrix],
        threads: int,
        spill: str | None,
    ) -> Any:
        """Like `bin`. With `spill`, memory is short, and it may keep files in that folder."""

    def start(self, params: Config, binned: Any, model: Model, threads: int, seed: int) -> Fit:
        """Training that goes on from `model`, if there is one."""

    def probe_gpu(self, share: float = 1) -> Config | str:
        """The parameters that put it on its `share` of this process's GPU, or why none do."""


class Anatomy(Protocol):
    """`anatomy.py`. Beside it is `portable.py`, whose `load` gives a package the raw scores."""

    def head(self, fitted: Any) -> Head: ...

    def contributions(self, fitted: Any, x: np.ndarray) -> np.ndarray:
        """SHAP values of the raw scores, by row, output and feature. The last is the base."""

    def trees(self, fitted: Any) -> Iterator[Tree]:
        """ValueError names what such trees cannot hold, and the way around it."""


class Script(Protocol):
    def function(
        self, matrix: str, extras: dict[str, str], fits: list[Config], resumes: bool
    ) -> str:
        """The source of `fit_NAME(rows, params, stages)`.

        `matrix` is code for the features of `rows`, and `extras` has code for each role.
        """

    def params(self, params: Config) -> Config:
        """As the library takes them from a script."""


class Distributed(Protocol):
    """Once connected, the actors make each call of `Trainer` and `Fit` together."""

    def meeting(self, host: str, actors: list[tuple[str, int]]) -> tuple[Config, Any]:
        """For `connect`, from a free port on each actor's host; and what must be kept alive."""

    def connect(self, meeting: Config, rank: int) -> Config:
        """The parameters that training then needs."""
