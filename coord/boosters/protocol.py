"""What the modules in a kind's folder provide. kinds.py says which of them a kind needs.

`kind.py` and `script.py` import no library, so that a client can plan a study without it.
`portable.py` is copied into packages, and imports only NumPy and the library. Its
`load(content, head)` takes a saved model and its `Head` as a dict, and returns the function from
encoded rows to raw scores. If it has `explainer(content)`, that returns the like of
`Explaining.contributions`.
"""

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import numpy as np

from coord.portable.forest.trees import Trees
from coord.portable.heads import Head
from coord.schema import Config, Training
from coord.storage import Matrix
from coord.storage.parts import Batches

Model = bytes | None  # A saved model to go on from.


class Fitted(Protocol):
    """A trained model. A method that is given `rounds` uses only that many of its first rounds."""

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        """Return numbers, the second class's probability, or a column for each of several."""

    def save(self, rounds: int | None = None) -> bytes:
        """Return the model's file, which is no pickle."""

    def gains(self) -> np.ndarray:
        """Return each feature's importance: for trees, what its splits took off the loss."""


class Fit(Protocol):
    """A model in training."""

    @property
    def fitted(self) -> Fitted: ...

    def step(self) -> bool:
        """Train one round. Return False if there is nothing more to learn."""

    def predict(self) -> list[np.ndarray]:
        """Return the predictions for each validation set, at the cost of the new rounds alone."""


class Trainer(Protocol):
    """`training.py`, which every kind has."""

    PREDICTS_EXACTLY: bool  # Whether `Fit.predict` gives just what the saved model would.

    def aliases(self) -> dict[str, str]:
        """Return the main name for every parameter name that it accepts."""

    def complete(self, training: Training, params: Config) -> Config:
        """Return `params` as `bin` and `start` are to be given them."""

    def refusal(self, training: Training, params: Config, sample: Matrix) -> str | None:
        """Return why it will not train with `params`, or None if it will."""

    def binning(self, training: Training, params: Config) -> Hashable:
        """Return a key that is equal for parameters that can train on the same binned data."""

    def bin(self, training: Training, params: Config, sets: list[Matrix], threads: int) -> Any:
        """Return train and then the validation sets, in the form that `start` takes."""

    def start(self, params: Config, binned: Any, model: Model, threads: int, seed: int) -> Fit:
        """Begin to train, from `model` if there is one. A fit must obey the rows' weights."""

    def load(self, content: bytes, threads: int = 0) -> Fitted:
        """Read a saved model. Raise ValueError for a cut file, on which a library could crash."""

    def head(self, fitted: Any) -> Head:
        """Return how the model's raw scores become predictions."""


class Batched(Protocol):
    """`batches.py`."""

    def bin(
        self,
        training: Training,
        params: Config,
        train: Batches,
        valid: list[Matrix],
        threads: int,
        spill: str | None,
    ) -> Any:
        """Do as `Trainer.bin`. With `spill`, memory is short, and files may go in that folder."""


class Rescaling(Protocol):
    """`rescaling.py`."""

    def rescaled(self, content: bytes, factor: float, shift: float) -> bytes:
        """Return a saved model with its raw scores multiplied by `factor` and moved by `shift`."""

    def with_log_labels(self, content: bytes, is_on: bool) -> bytes:
        """Return a saved model that says whether its raw scores are log(1 + label).

        If they are, the model that `load` gives has the link "expm1".
        """


class GpuProbe(Protocol):
    """`gpu.py`."""

    def probe_gpu(self, share: float = 1) -> Config | str:
        """Return the parameters that use that share of this process's GPU, or why none do."""


class Distributed(Protocol):
    """`distributed.py`. Connected actors make each call of `Trainer` and `Fit` together."""

    def run(self, work: Callable[[Config], None], rows: Any, options: Config, group: Any) -> None:
        """Have the kind's library for Ray start and connect actors, and each of them call `work`.

        `work` gets the parameters that training then needs. It is called again after the library
        has replaced a lost actor. `rows` is a `RayDMatrix`, `options` are for `RayParams`, and
        `group` is the placement group.
        """


class Explaining(Protocol):
    """`explaining.py`."""

    def contributions(self, fitted: Any, x: np.ndarray) -> np.ndarray:
        """Return SHAP values of the raw scores, by row, output and feature. The base comes last."""


class HasTrees(Protocol):
    """`trees.py`."""

    def trees(self, fitted: Any, rounds: int | None) -> Trees:
        """Return the model's trees. ValueError names what `Trees` cannot hold, and the fix."""


class Operators(Protocol):
    """`graph.py`."""

    def raw_scores(self, graph: Any, fitted: Any, x: str) -> str:
        """Add a model to a `Graph` of ONNX, and return its raw scores by row and output."""


class Script(Protocol):
    """`script.py`."""

    TRAIN_CALL: str  # The library's own, on `params` and `train_set`, for `{rounds}` rounds.

    def function(
        self, matrix: str, extras: dict[str, str], fits: list[Config], resumes: bool
    ) -> str:
        """Return the source of `fit_NAME(rows, params, stages)`.

        `matrix` is code for the features of `rows`. `extras` has code for any of "weight", "group"
        and "margin". `fits` are the parameters that the function will be called with.
        """

    def params(self, params: Config) -> Config:
        """Return the parameters as the library takes them from a script."""
