"""Train, save and load LightGBM's models."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import lightgbm
import numpy as np

from coord.boosters.common import brief, probe_table
from coord.boosters.lightgbm import compat, info, rescaling
from coord.boosters.lightgbm.compat import Dataset
from coord.portable import links
from coord.schema import Config, Training
from coord.storage import matrices
from coord.storage.matrices import LARGEST, Matrix
from coord.storage.parts import Batches

PREDICTS_EXACTLY = True
MOST_SPLITLESS_ROUNDS = 30  # After this many in a row, there will be no split.
FEW_ROWS = 8  # Waking other threads would take longer than these do.
BULK_ROWS, BULK_TREES = 500, 80
BULK_OBJECTIVES = (
    "regression",
    "regression_l1",
    "quantile",
    *info.ON_LOG_SCALE,
    "binary",
    "multiclass",
)
# A line in a saved model, which LightGBM passes over. Models without it keep their predictions.
BOUNDED, _LAST_LINE = b"coord: linear leaves are bounded\n", b"pandas_categorical:"
LOG_LABELS = b"coord: raw scores are log(1 + label)\n"
_WRITER = f"coord: written by LightGBM {lightgbm.__version__}\n".encode()  # Its own says only v4.
rescaled = rescaling.rescaled


@cache
def aliases() -> dict[str, str]:
    return {alias: name for name, names in compat.aliases().items() for alias in names}


def complete(training: Training, params: Config) -> Config:
    # LightGBM gets its parameters as one line of NAME=VALUE words.
    if any("=" in str(value) for value in params.values()):
        raise ValueError('a value with "=" in it would set another parameter')
    return {"verbosity": -1, **info.implied(training, params), **info.ALWAYS}


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    try:
        params = complete(training, params)
        start(params, bin(training, params, [sample], 1), None, 1, 0).step()
    except (lightgbm.basic.LightGBMError, TypeError, ValueError) as error:
        return brief(error)
    return None


@dataclass(frozen=True)
class Fitted:
    booster: lightgbm.Booster
    threads: int
    is_bounded: bool = True
    has_log_labels: bool = False

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        if x.shape[0] == 1 and self._is_sum and isinstance(x, np.ndarray):
            if rounds not in self._for_one_row:
                self._for_one_row[rounds] = compat.OneRow(self.save(rounds))
            raw = self._for_one_row[rounds](x)
            return self._linked(raw if margin is None else raw + margin)
        threads = 1 if x.shape[0] < FEW_ROWS else self.threads
        options: Config = {"num_iteration": rounds or -1, "n_jobs": threads}
        x = self.bounded(x) if self.booster.params.get("linear_tree") else x
        if margin is None and not self.has_log_labels:
            return np.asarray(self.booster.predict(x, **options))
        raw = np.asarray(self.booster.predict(x, raw_score=True, **options))
        return self._linked(raw if margin is None else raw + margin)

    def predict_in_bulk(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        """LightGBM takes each row through every tree. A few trees at a time stay in the cache."""
        if x.shape[0] < BULK_ROWS or not self._is_sum or not isinstance(x, np.ndarray):
            return self.predict(x, rounds, margin)
        x, end = np.ascontiguousarray(x), rounds or self.booster.current_iteration()
        options: Config = {"raw_score": True, "n_jobs": self.threads}
        step = max(1, BULK_TREES // self.booster.num_model_per_iteration())
        raw = sum(
            np.asarray(self.booster.predict(x, at, min(step, end - at), **options))
            for at in range(0, end, step)
        )
        return self._linked(np.asarray(raw if margin is None else raw + margin))

    @cached_property
    def _is_sum(self) -> bool:
        """Of constant leaves, with a link that `_linked` is known to match."""
        params = self.booster.params
        is_plain = params.get("boosting", "gbdt") == "gbdt" and not params.get("linear_tree")
        return is_plain and params["objective"] in BULK_OBJECTIVES

    @cached_property
    def _for_one_row(self) -> dict[int | None, compat.OneRow]:
        return {}

    def bounded(self, x: np.ndarray) -> np.ndarray:
        """A linear leaf would extrapolate, so a number beyond train's range becomes its end."""
        clipped = np.clip(x, self.bounds[0], self.bounds[1])
        return clipped if self.is_bounded else np.where(np.abs(x) >= LARGEST, clipped, x)

    @cached_property
    def bounds(self) -> list[list[float]]:
        spans = self.booster.dump_model(1)["feature_infos"]
        each = [spans.get(name, {}) for name in self.booster.feature_name()]
        return [[span.get(end, 0) for span in each] for end in ("min_value", "max_value")]

    @cached_property
    def link(self) -> tuple[links.Link, float]:
        """With what the raw scores are first multiplied by."""
        params = self.booster.params
        if self.booster.num_model_per_iteration() > 1:
            return "softmax", 1
        if self.has_log_labels:
            return "expm1", 1
        if params["objective"] == "cross_entropy_lambda":
            return "softplus", 1
        if params["objective"] in info.OBJECTIVES["binary"]:
            return "sigmoid", float(params.get("sigmoid", 1))
        if params["objective"] in info.ON_LOG_SCALE:
            return "exp", 1
        return "square" if str(params.get("reg_sqrt")).lower() in ("true", "1") else "identity", 1

    def _linked(self, raw: np.ndarray) -> np.ndarray:
        """LightGBM takes a margin to train, and none to predict."""
        link, steepness = self.link
        return links.applied(link, raw if steepness == 1 else steepness * raw)

    def save(self, rounds: int | None = None) -> bytes:
        content = compat.model_text(self.booster, rounds or self.booster.current_iteration())
        is_bounded = self.is_bounded and bool(self.booster.params.get("linear_tree"))
        head, last, tail = content.rpartition(_LAST_LINE)
        lines = [_WRITER]
        if is_bounded:
            lines.append(BOUNDED)
        if self.has_log_labels:
            lines.append(LOG_LABELS)
        return b"".join([head, *lines, last, tail])

    def gains(self) -> np.ndarray:
        return self.booster.feature_importance("gain")


def load(content: bytes, threads: int = 0) -> Fitted:
    if b"\0" in content or b"\nend of parameters" not in content:
        raise ValueError("it is not a whole LightGBM model")
    booster, end = lightgbm.Booster(model_str=content.decode()), content[-200:]
    return Fitted(booster, threads, BOUNDED in end, LOG_LABELS in end)


def with_log_labels(content: bytes, is_on: bool) -> bytes:
    head, last, tail = content.rpartition(_LAST_LINE)
    return head.removesuffix(LOG_LABELS) + (LOG_LABELS if is_on else b"") + last + tail


def binning(training: Training, params: Config) -> str:
    """LightGBM leaves the device out, but only a Dataset that was built for CUDA trains there."""
    device = {key: params[key] for key in ("device_type",) if key in params}
    return json.dumps(lightgbm.Dataset(np.empty(0), params=params).get_params() | device)


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> list[Dataset]:
    shaping, first = _shaping(training, params, threads), sets[0]
    train = _dataset(first, shaping)
    return [train, *(_dataset(rows, shaping, train) for rows in sets[1:])]


def _shaping(training: Training, params: Config, threads: int) -> Config:
    own = {**json.loads(binning(training, params)), "verbosity": -1, "num_threads": threads}
    return {"params": own, "categorical_feature": training.data.categorical}


def _dataset(rows: Matrix, shaping: Config, reference: Dataset | None = None) -> Dataset:
    roles: Config = {"weight": rows.weight, "group": rows.query_sizes, "init_score": rows.margin}
    # Resuming predicts on the raw rows.
    dataset = Dataset(rows.x, rows.y, reference, free_raw_data=False, **roles, **shaping)
    dataset.margin = rows.margin
    return dataset


class _Sequence(lightgbm.Sequence):
    """One batch. LightGBM asks for it once and whole, since the bins come from a sample."""

    def __init__(self, batches: Batches, place: int, size: int, labels: list[Matrix]) -> None:
        self._batches, self._place, self.batch_size, self._labels = batches, place, size, labels

    def __len__(self) -> int:
        return self.batch_size

    def __getitem__(self, _: Any) -> np.ndarray:
        rows = self._batches.batch(self._place)
        self._labels.append(rows.labels())
        return rows.x


def bin_batches(
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None,
) -> list[Dataset]:
    shaping, labels = _shaping(training, params, threads), list[Matrix]()
    sample = _dataset(train.sample, shaping)
    pieces: Any = [_Sequence(train, *batch, labels) for batch in enumerate(train.sizes)]
    binned = Dataset(pieces, reference=sample, free_raw_data=False, **shaping)
    binned.construct()
    rows = matrices.stacked(labels)
    labels.clear()
    binned.set_label(rows.y).set_weight(rows.weight)
    binned.margin, binned.batches = rows.margin, train
    if spill and not params.get("force_row_wise"):  # By rows, it keeps the bins twice.
        binned.needs = {"force_col_wise": True}
    return [binned, *(_dataset(rows, shaping, sample) for rows in valid)]


class Fit:
    def __init__(self, params: Config, binned: list[Dataset], model: bytes | None) -> None:
        self._params, self._binned = params | binned[0].needs, binned
        self._origin = load(model).booster if model else None
        self._rounds = self._origin.current_iteration() if self._origin else 0
        self._booster: Any = None
        for dataset in binned:
            # A resumed job leaves its scores behind. LightGBM would zero them, and then skip
            # boost_from_average.
            dataset.construct().set_field("init_score", dataset.margin)
            dataset.init_score = dataset.margin

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._booster, self._params["num_threads"])

    def step(self) -> bool:
        # LightGBM drops a round that finds no split. Counting it would misplace the best round.
        for _ in range(MOST_SPLITLESS_ROUNDS):
            if self._booster is None:
                self._booster = lightgbm.train(
                    self._params,
                    self._binned[0],
                    1,
                    valid_sets=list(self._binned[1:]),
                    init_model=self._origin,
                    keep_training_booster=True,
                )
                is_in_doubt = True
            else:
                is_in_doubt = self._booster.update()
            if not is_in_doubt or self._booster.current_iteration() > self._rounds:
                self._rounds += 1
                return True
        return False

    def predict(self) -> list[np.ndarray]:
        found = []

        def keep(predictions: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            found.append(predictions)
            return "unused", 0, False

        self._booster.eval_valid(keep)  # The public way to LightGBM's running predictions.
        return found


def start(params: Config, binned: Any, model: bytes | None, threads: int, seed: int) -> Fit:
    return Fit({**params, "metric": "None", "num_threads": threads, "seed": seed}, binned, model)


def probe_gpu(share: float = 1) -> Config | str:
    # Only the CUDA build: the OpenCL one would also accept a CPU as its device.
    device, (training, rows) = {"device_type": "cuda"}, probe_table()
    try:
        params = complete(training, {}) | device
        fit = start(params, bin(training, params, [rows, rows], 1), None, 1, 0)
        fit.step()
        fit.predict()
    except lightgbm.basic.LightGBMError as error:
        return brief(error)
    return dict(device)
