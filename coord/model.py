"""A tuned model with its encoding. It needs no Redis or Ray."""

import fcntl
import json
import logging
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from coord import boosters
from coord.blending.explaining import explained
from coord.blending.predictor import Component, Piece, Predictor
from coord.boosters import folds
from coord.data.encoding import Encoding
from coord.data.new_rows import Batch, Reader
from coord.data.tables import QUERY
from coord.errors import CoordError, InputError, quoted
from coord.features import expansion
from coord.portable import decision
from coord.schema import Config, Record, require_format
from coord.schema.events import Calibration
from coord.schema.record import if_set
from coord.schema.spec import BoosterName, Format, Task
from coord.storage import Matrix, hashes, matrices
from coord.training import intervals

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

FORMAT = 9
EXPLAINED_AT_ONCE = 1000  # Rows.
GZIP = 16 + zlib.MAX_WBITS
CARD, PREPROCESSOR, LOCK = "model.json", "preprocessor.zip", ".lock"
INTERVALS, PROFILE = "intervals.json", "profile.json"


class Part(Record):
    """A member of an ensemble, or one fold's model."""

    booster: BoosterName
    weight: float
    rounds: int  # Its file may hold more.
    params: Config
    features: Config = if_set({})  # Those that were generated for it, which a second file holds.
    gzip: bool = if_set(False)

    def file(self, index: int) -> str:
        return f"member-{index + 1}-{boosters.MODEL_FILES[self.booster]}{'.gz' * self.gzip}"

    def files(self, index: int) -> list[str]:
        return [self.file(index), *[f"member-{index + 1}-features.npz"] * bool(self.features)]


class Card(Record):
    """What must be known beside the boosters' own files."""

    format: int = 1
    booster: BoosterName  # For an ensemble, that of the best trial.
    task: Task
    encoding: Encoding
    members: list[Part] = Field([], exclude_if=lambda members: not members)
    written: Format = Field(default_factory=Format)  # How train was.
    blend: Calibration | None = if_set(None)  # If set, the members are averaged as margins.
    threshold: float | list[float] | None = if_set(None)
    hashed: bool = if_set(False)  # It was written beside a list of hashes, so it needs one.

    @classmethod
    def of(cls, booster: BoosterName, task: Task, encoding: Encoding, **more: Any) -> Self:
        """Make the card of a new model, whose folder must also get `hashes.SUMS`."""
        return cls(
            format=FORMAT, booster=booster, task=task, encoding=encoding, hashed=True, **more
        )

    def files(self) -> list[str]:
        """Name the files without which the model cannot predict."""
        names = [name for index, part in enumerate(self.members) for name in part.files(index)]
        if not self.members:
            names.append(boosters.MODEL_FILES[self.booster])
        if self.encoding.preprocessor:
            names.append(PREPROCESSOR)
        return names


@dataclass(frozen=True)
class _Mean:
    members: list[tuple[Part, boosters.Fitted]]

    def predict(self, x: np.ndarray, margin: np.ndarray | None = None) -> np.ndarray:
        each = (part.weight * one.predict(x, part.rounds, margin) for part, one in self.members)
        return np.asarray(sum(each))

    def gains(self) -> np.ndarray:
        """Shares, since two boosters' gains have different scales."""
        each = [(part.weight, one.gains()) for part, one in self.members]
        return np.asarray(sum(weight * gains / (gains.sum() or 1) for weight, gains in each))


class Model:
    """A trained model, from `Study.model` or `coord.load_model`.

    `data` is a DataFrame, the path of a table, a dict of one row's values or a list of those. Its
    columns are matched to train's by name.

    Example:
        >>> model = coord.load_model(study.folder)
        >>> pandas.DataFrame(model.predict_proba("new.csv"), columns=model.classes)
    """

    def __init__(
        self,
        card: Card,
        fitted: boosters.Fitted | _Mean | Predictor,
        package: bytes | None = None,
        allow_code: bool = False,
        ranges: intervals.Intervals | None = None,
    ) -> None:
        self.card, self._fitted, self._intervals = card, fitted, ranges
        self._reader = Reader(card.encoding, card.written, package, allow_code)

    @cached_property
    def classes(self) -> np.ndarray | None:
        """The labels, in the order of `predict_proba`'s columns. None if it predicts numbers."""
        label = self.card.encoding.label
        if label.categories is None:
            return None
        if label.cells == "boolean":
            return np.array([name.lower() == "true" for name in label.categories])
        if label.cells == "number":
            with suppress(ValueError):
                return np.array([int(name) for name in label.categories])
            return np.array([float(name) for name in label.categories])
        return np.array(label.categories, dtype=object)

    @property
    def threshold(self) -> float | list[float] | None:
        """The rule that was tuned to choose a row's class, or None.

        For two classes, a row is of the second above this probability. For several, there is a
        number for each, and a row's class is the one whose probability over it is largest.
        """
        return self.card.threshold

    @cached_property
    def components(self) -> list[Component]:
        fitted, parts = self._fitted, self.card.members
        if isinstance(fitted, Predictor):
            pairs = zip(parts, fitted.pieces, strict=True)
            return [Component(part.booster, p.weight, p.fitted, p.expansion) for part, p in pairs]
        if isinstance(fitted, _Mean):
            cut = ((p, boosters.load(p.booster, one.save(p.rounds))) for p, one in fitted.members)
            return [Component(part.booster, part.weight, one) for part, one in cut]
        each = fitted.members if isinstance(fitted, folds.Folded) else [fitted]
        return [Component(self.card.booster, 1 / len(each), one) for one in each]

    def predict(self, data: Any, threshold: float | None = None) -> np.ndarray:
        """For each row, its class as train has it, or else the predicted number.

        That is the most probable class, unless there is a `threshold` here or in the model.
        """
        scores = self._all_scores(data)
        chosen = self._chosen(scores, threshold)
        return scores if self.classes is None else self.classes[chosen]

    def predict_proba(self, data: Any) -> np.ndarray:
        """For each row, the probability of each of `classes`. InputError if there are none."""
        if self.classes is None:
            raise InputError(f"A {self.card.task} model has no probabilities. Use predict().")
        return self._all_scores(data)

    def predict_interval(self, data: Any, level: float = 0.9) -> np.ndarray:
        """For each row, the two ends of an interval that holds that share of true values."""
        table = self.predict_table(data, interval=level)
        return np.column_stack([table["lower"], table["upper"]])

    def explain(self, data: Any) -> "pandas.DataFrame":
        """The columns `base` and `contribution_<column>`, which add up to each row's prediction.

        For two classes, that is the second's log-odds. For several, it is the logarithm of the
        predicted class's probability. If `data` is a pandas DataFrame, the result has its index.
        """
        table = self.predict_table(data, explain=True)
        first = table.column_names.index("base")
        reasons = table.select(range(first, table.num_columns)).to_pandas()
        if isinstance(data, type(reasons)):
            reasons.index = data.index
        return reasons

    def encode(self, data: Any) -> np.ndarray:
        """The rows as the boosters get them, with a column for each of `card.encoding.features`."""
        return self.encoded_rows(data).x

    def encoded_rows(self, data: Any, written: Format | None = None) -> Matrix:
        """Encode rows with their margin, and with zeros for labels."""
        batches = self._reader.batches(data, written)
        return matrices.stacked(
            [Matrix(b.x, np.zeros(b.x.shape[0]), margin=b.margin) for b in batches]
        )

    def labelled_rows(self, data: Any, roles: Config, written: Format | None = None) -> Matrix:
        """Those that have a label. `roles` are the study's keys under `data`."""
        queries = roles.get("group", QUERY) if self.card.task == "ranking" else None
        return self._reader.labelled(data, written or Format(), roles.get("weight"), queries)

    def predict_table(self, data: Any, as_spelt: bool = False, **options: Any) -> pa.Table:
        """The columns `prediction` and, for classes, `proba_<class>`.

        With `as_spelt`, a predicted label is the text that train has for it. `options` are those
        of `predict_batches`.
        """
        return pa.concat_tables(self.predict_batches(data, as_spelt, **options))

    def predict_batches(
        self,
        data: Any,
        as_spelt: bool = False,
        written: Format | None = None,
        *,
        threshold: float | None = None,
        interval: float | None = None,
        explain: bool = False,
        keep: Sequence[str] = (),
    ) -> Iterator[pa.Table]:
        """Like `predict_table`, in pieces, for a file that is larger than memory.

        `interval` adds `lower` and `upper`, `explain` adds the columns of that method, and `keep`
        names columns of `data` to put first.
        """
        label, classes = self.card.encoding.label, self.classes
        ranges = None if interval is None else self._intervals_at(interval)
        for batch in self._reader.batches(data, written, keep):
            scores = self._scores(batch)
            found, chosen = {"prediction": scores}, self._chosen(scores, threshold)
            if classes is not None and label.categories is not None:
                found["prediction"] = pa.array(
                    label.categories if as_spelt else classes.tolist()
                ).take(chosen)
                found |= {f"proba_{name}": scores[:, i] for i, name in enumerate(label.categories)}
            if ranges and interval:
                found["lower"], found["upper"] = ranges.around(batch.x, scores, interval)
            found |= self.reasons(batch.x, batch.margin) if explain else {}
            for name in found.keys() & batch.kept.keys():
                raise InputError(f"keep: the output has a column {quoted(name)}. Rename yours.")
            yield pa.table(batch.kept | found)

    def _chosen(self, scores: np.ndarray, threshold: float | None) -> np.ndarray:
        if threshold is None:
            return scores if self.classes is None else decision.chosen(scores, self.threshold)
        if self.card.task != "binary":
            raise InputError(f"threshold: the task is {self.card.task}, and not binary. Remove it.")
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold: {threshold} is no probability. Give one from 0 to 1.")
        return decision.chosen(scores, threshold)

    def _intervals_at(self, level: float) -> intervals.Intervals:
        if self.card.task != "regression":
            raise InputError(
                f"interval: the task is {self.card.task}, and not regression. Remove it."
            )
        if not 0 < level < 1:
            raise InputError(f"interval: {level} is not between 0 and 1. Write 0.9 for 90%.")
        if not self._intervals:
            raise InputError(
                "interval: this model has none. A study gets them as it finishes: let it finish, "
                "or go on with it under a higher limit."
            )
        return self._intervals

    def reasons(self, x: np.ndarray, margin: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """As `explain`, for rows that are already encoded."""
        card, found = self.card, dict[str, np.ndarray]()
        if card.encoding.sparse:
            raise InputError("explain: a sparse model has too many columns. Use its importances.")
        names = [*(column.name for column in card.encoding.features), *card.encoding.margin]
        pieces = [np.empty((0, len(names) + 1))]
        for at in range(0, len(x), EXPLAINED_AT_ONCE):
            rows = slice(at, at + EXPLAINED_AT_ONCE)
            some = x[rows], None if margin is None else margin[rows]
            scores = self.raw(*some)
            pieces.append(
                explained(card.task, self.components, card.blend, *some, scores, card.threshold)
            )
        *parts, found["base"] = np.concatenate(pieces).T
        for name, part in zip(map("contribution_{}".format, names), parts, strict=True):
            found[name] = found.get(name, 0) + part
        return found

    def importances(self) -> dict[str, float]:
        """Each feature's share of the gain of all splits, the largest first."""
        gains = self._fitted.gains()
        shares = zip(self.card.encoding.titles, gains / (gains.sum() or 1), strict=True)
        shown = (pair for pair in shares if pair[1] or not self.card.encoding.sparse)
        return {title: float(share) for title, share in sorted(shown, key=lambda s: -s[1])}

    def raw(self, x: np.ndarray, margin: np.ndarray | None = None) -> np.ndarray:
        """For rows that are already encoded, and in the shape that the metrics take."""
        return self._fitted.predict(x, margin=margin)

    def _all_scores(self, data: Any) -> np.ndarray:
        return np.concatenate(list(map(self._scores, self._reader.batches(data))))

    def _scores(self, batch: Batch) -> np.ndarray:
        if not batch.x.shape[0]:
            return np.empty(0 if self.classes is None else (0, len(self.classes)))
        scores = self.raw(batch.x, batch.margin)
        return np.column_stack([1 - scores, scores]) if self.card.task == "binary" else scores


def load_model(folder: str | os.PathLike[str], allow_code: bool = False, threads: int = 0) -> Model:
    """Load a model, with no need of Redis or Ray. InputError if it is missing or damaged.

    Args:
        folder: A study folder, as `coord info` shows it, or a Tune trial's checkpoint.
        allow_code: Let a preprocessor that was fitted elsewhere run. It is its author's code.
        threads: For predicting. By default, one for each core.

    Example:
        >>> coord.load_model("churn-study").predict("new.csv")
    """
    files = _Folder(Path(folder).expanduser())
    held = ExitStack()
    try:
        with suppress(OSError):  # Wait for a process that is writing the folder.
            fcntl.flock(held.enter_context((files.path / LOCK).open()), fcntl.LOCK_SH)
        card = files.card()
        package = files.read(PREPROCESSOR) if card.encoding.preprocessor else None
        ranges = intervals.load(files.read(INTERVALS)) if files.has(INTERVALS) else None
        return Model(card, _fitted(card, files, threads), package, allow_code, ranges)
    except CoordError:
        raise
    except OSError as error:
        raise InputError(
            f"{files.last}: {error.strerror}. Name the study folder that `coord info STUDY` prints."
        ) from None
    except Exception as error:  # JSON, pydantic and each booster have their own errors.
        raise InputError(
            f"{files.last} is damaged: {boosters.brief(error)}. Copy the whole folder again, or "
            "delete it, and `coord info STUDY` writes it again."
        ) from None
    finally:
        held.close()


def is_whole(folder: Path) -> bool:
    """Whether a folder has every file of its model, each with the hash that is listed for it."""
    files = _Folder(folder)
    try:
        needed = files.card().files()
        extras = filter(files.has, (INTERVALS, PROFILE))
        for name in {*needed, *extras, *hashes.listed(folder)}:
            files.read(name)
    except (OSError, ValueError, KeyError, TypeError, CoordError):
        return False
    return True


class _Folder:
    """A model's files, each checked against its hash as it is read. `card` is called first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.last = path / CARD  # The file to name in an error.
        self._sums: dict[str, str] | None = None  # None if the folder has no list.

    def card(self) -> Card:
        if (self.path / hashes.SUMS).exists():
            self._sums = hashes.listed(self.path)
        raw = json.loads(self.read(CARD))
        require_format(raw["format"], FORMAT, str(self.last))
        card = Card.model_validate(raw)
        if self._sums is None and self._once_had_hashes(card):
            raise ValueError(f"{hashes.SUMS}, which has its hash, is missing")
        return card

    def has(self, name: str) -> bool:
        return name in (self._sums or {}) or (self.path / name).exists()

    def read(self, name: str) -> bytes:
        self.last = self.path / name
        content = self.last.read_bytes()
        if self._sums is None:
            return content
        if name not in self._sums:
            self.last = self.path / hashes.SUMS
            raise ValueError(f"it does not list {name}")
        if self._sums[name] != hashes.whole(content):
            raise ValueError(f"it does not have its hash in {hashes.SUMS}")
        return content

    def _once_had_hashes(self, card: Card) -> bool:
        # Intervals and profiles came after hashes, so they date a folder whatever its card says.
        return card.hashed or card.format >= 9 or self.has(INTERVALS) or self.has(PROFILE)


def _fitted(card: Card, files: _Folder, threads: int) -> boosters.Fitted | _Mean | Predictor:
    if not card.members:
        content = files.read(boosters.MODEL_FILES[card.booster])
        return boosters.load(card.booster, content, threads)
    members, pieces = [], []
    for index, part in enumerate(card.members):
        content = files.read(part.file(index))
        if part.gzip:
            content = zlib.decompress(content, GZIP)
        fitted = boosters.load(part.booster, content, threads)
        generated = expansion.load(files.read(part.files(index)[1])) if part.features else None
        members.append((part, fitted))
        pieces.append(Piece(part.weight, fitted, generated))
    if card.blend:
        return Predictor(card.task, len(card.encoding.features), pieces, card.blend)
    return _Mean(members)
