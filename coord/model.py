"""A tuned model with its encoding. It needs no Redis or Ray."""

import fcntl
import json
import logging
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from coord import boosters
from coord.blending.predictor import Piece, Predictor
from coord.data import preprocessing, tables
from coord.data.encoding import Encoding, unseen_warning
from coord.errors import CoordError, InputError, located
from coord.features import expansion
from coord.schema import Config, Record, require_format
from coord.schema.events import Calibration
from coord.schema.record import if_set
from coord.schema.spec import BoosterName, Format, Task
from coord.storage import hashes

log = logging.getLogger(__name__)

# 2 is an ensemble. 3 is a ranker, or has an encoding that 1 lacks. 4 is a blend. 5 has
# durations, and 6 a feature's origin. Each model is written in the lowest that can hold it, so that
# the most releases read it.
FORMAT = 6
GZIP = 16 + zlib.MAX_WBITS
CARD, PREPROCESSOR, LOCK = "model.json", "preprocessor.zip", ".lock"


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

    @classmethod
    def of(cls, booster: BoosterName, task: Task, encoding: Encoding, **more: Any) -> Self:
        is_new = task == "ranking" or not encoding.is_plain
        version = 4 if more.get("blend") else 3 if is_new else 2 if more.get("members") else 1
        version = 6 if encoding.has_origins else 5 if encoding.has_durations else version
        return cls(format=version, booster=booster, task=task, encoding=encoding, **more)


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

    `data` is a DataFrame or the path of a table. Its columns are matched to train's by name.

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
    ) -> None:
        self.card = card
        self._fitted, self._package, self._allows_code = fitted, package, allow_code

    @property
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

    def predict(self, data: Any) -> np.ndarray:
        """For each row, the most probable class as train has it, or else the predicted number."""
        classes, scores = self.classes, np.concatenate(list(self._scores(data)))
        return scores if classes is None else classes[scores.argmax(axis=1)]

    def predict_proba(self, data: Any) -> np.ndarray:
        """For each row, the probability of each of `classes`. InputError if there are none."""
        if self.classes is None:
            raise InputError(f"A {self.card.task} model has no probabilities. Use predict().")
        return np.concatenate(list(self._scores(data)))

    def predict_table(self, data: Any, as_spelt: bool = False) -> pa.Table:
        """The columns `prediction` and, for classes, `proba_<class>`.

        With `as_spelt`, a predicted label is the text that train has for it.
        """
        return pa.concat_tables(self.predict_batches(data, as_spelt))

    def predict_batches(
        self, data: Any, as_spelt: bool = False, written: Format | None = None
    ) -> Iterator[pa.Table]:
        """Like `predict_table`, in pieces, for a file that is larger than memory."""
        label, classes = self.card.encoding.label, self.classes
        for scores in self._scores(data, written):
            if classes is None or label.categories is None:
                yield pa.table({"prediction": scores})
                continue
            shares = {f"proba_{name}": scores[:, i] for i, name in enumerate(label.categories)}
            labels = pa.array(label.categories if as_spelt else classes.tolist())
            yield pa.table({"prediction": labels.take(scores.argmax(axis=1)), **shares})

    def importances(self) -> dict[str, float]:
        """Each feature's share of the gain of all splits, the largest first."""
        gains = self._fitted.gains()
        shares = zip(self.card.encoding.features, gains / (gains.sum() or 1), strict=True)
        return {column.title: float(share) for column, share in sorted(shares, key=lambda s: -s[1])}

    def raw(self, x: np.ndarray, margin: np.ndarray | None = None) -> np.ndarray:
        """For rows that are already encoded, and in the shape that the metrics take."""
        return self._fitted.predict(x, margin=margin)

    @cached_property
    def _preprocessor(self) -> preprocessing.Preprocessor | None:
        package = self._package
        return preprocessing.load(package, self._allows_code, Path.cwd()) if package else None

    def _scores(self, data: Any, written: Format | None = None) -> Iterator[np.ndarray]:
        encoding, classes, name = self.card.encoding, self.classes, tables.name_of(data)
        request = encoding.request(given=written or Format(), learnt=self.card.written)
        preprocessor, done, unseen = self._preprocessor, 0, None
        blank: list[int] = []
        for table in tables.stream(data, request):
            with located(name):
                encoding.require(table, list(request.kinds or ()))
                if not len(table):
                    continue
                features = preprocessor.apply(encoding.inputs, table) if preprocessor else table
                x, margin = encoding.matrix(features, done), encoding.margins(table, done)
            unseen = encoding.mostly_unseen(features, x) if unseen is None else unseen
            if len(encoding.features) > 2:
                blank += (done + 1 + np.flatnonzero(np.isnan(x).all(axis=1)))[:1].tolist()
            scores, done = self.raw(x, margin), done + len(table)
            yield np.column_stack([1 - scores, scores]) if self.card.task == "binary" else scores
        if not done:
            yield np.empty(0 if classes is None else (0, len(classes)))
        for note in request.notes:
            log.warning("%s", note)
        if blank:  # Such as a row of units under the header.
            log.warning("Warning: in %s, row %s has no value that the model knows.", name, blank[0])
        if unseen:
            log.warning("%s", unseen_warning(name, unseen))


def load_model(folder: str | os.PathLike[str], allow_code: bool = False) -> Model:
    """Load a model, with no need of Redis or Ray. InputError if it is missing or damaged.

    Args:
        folder: A study folder, as `coord info` shows it, or a Tune trial's checkpoint.
        allow_code: Let a preprocessor that was fitted elsewhere run. It is its author's code.

    Example:
        >>> coord.load_model("churn-study").predict("new.csv")
    """
    path = Path(folder).expanduser() / CARD

    def read(name: str) -> bytes:
        nonlocal path
        content = (path := path.with_name(name)).read_bytes()
        if name in sums and sums[name] != hashes.whole(content):
            raise ValueError(f"it does not have its hash in {hashes.SUMS}")
        return content

    held = ExitStack()
    try:
        with suppress(OSError):  # Wait for a process that is writing the folder.
            fcntl.flock(held.enter_context(path.with_name(LOCK).open()), fcntl.LOCK_SH)
        sums = hashes.listed(path.parent)
        raw = json.loads(read(CARD))
        require_format(raw["format"], FORMAT, str(path))
        card, package, members = Card.model_validate(raw), None, []
        if card.encoding.preprocessor:
            package = read(PREPROCESSOR)
        pieces = []
        for index, part in enumerate(card.members):
            content, generated = read(part.file(index)), None
            content = zlib.decompress(content, GZIP) if part.gzip else content
            members.append((part, fitted := boosters.load(part.booster, content)))
            for name in part.files(index)[1:]:
                generated = expansion.load(read(name))
            pieces.append(Piece(part.weight, fitted, generated))
        if card.blend:
            blend = Predictor(card.task, len(card.encoding.features), pieces, card.blend)
            return Model(card, blend, package, allow_code)
        if members:
            return Model(card, _Mean(members), package, allow_code)
        content = read(boosters.MODEL_FILES[card.booster])
        return Model(card, boosters.load(card.booster, content), package, allow_code)
    except CoordError:
        raise
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Name the study folder that `coord info STUDY` prints."
        ) from None
    except Exception as error:  # JSON, pydantic and each booster have their own errors.
        raise InputError(
            f"{path} is damaged: {boosters.brief(error)}. Delete the folder, and "
            "`coord info STUDY` writes it again."
        ) from None
    finally:
        held.close()
