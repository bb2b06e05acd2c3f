"""A tuned model with its encoding. It needs no Redis or Ray."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coord import boosters, tables
from coord.encoding import Encoding
from coord.errors import CoordError, InputError, located, redacted
from coord.record import Config, Record, require_format
from coord.spec import BoosterName, Task

FORMAT = 2  # An ensemble. A single model is still written as 1, which earlier releases read.
CARD = "model.json"


class Part(Record):
    """A member of an ensemble."""

    booster: BoosterName
    weight: float
    rounds: int  # Its file may hold more.
    params: Config

    def file(self, index: int) -> str:
        return f"member-{index + 1}-{boosters.MODEL_FILES[self.booster]}"


class Card(Record):
    """What must be known beside the boosters' own files."""

    format: int = 1
    booster: BoosterName  # For an ensemble, that of the best trial.
    task: Task
    encoding: Encoding
    members: list[Part] = []


@dataclass(frozen=True)
class _Mean:
    members: list[tuple[Part, boosters.Fitted]]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(sum(p.weight * fitted.predict(x, p.rounds) for p, fitted in self.members))


class Model:
    """Each method takes a path or a DataFrame, and matches its columns to train's by name."""

    def __init__(self, card: Card, fitted: boosters.Fitted | _Mean) -> None:
        self.card = card
        self._fitted = fitted

    @property
    def classes(self) -> np.ndarray | None:
        """The labels, in the order of `predict_proba`'s columns. None for regression."""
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
        classes, scores = self.classes, self._scores(data)
        return scores if classes is None else classes[scores.argmax(axis=1)]

    def predict_proba(self, data: Any) -> np.ndarray:
        if self.classes is None:
            raise InputError("A regression model has no probabilities. Use predict().")
        return self._scores(data)

    def predict_table(self, data: Any, as_spelt: bool = False) -> pa.Table:
        """The columns `prediction` and, for classes, `proba_<class>`.

        With `as_spelt`, a predicted label is the text that train has for it.
        """
        label, scores = self.card.encoding.label, self._scores(data)
        if self.classes is None or label.categories is None:
            return pa.table({"prediction": scores})
        probabilities = {f"proba_{name}": scores[:, i] for i, name in enumerate(label.categories)}
        labels = label.categories if as_spelt else self.classes.tolist()
        predictions = pa.array(labels).take(scores.argmax(axis=1))
        return pa.table({"prediction": predictions, **probabilities})

    def _scores(self, data: Any) -> np.ndarray:
        table = tables.read(data)
        is_path = isinstance(data, str | os.PathLike)
        with located(redacted(str(data)) if is_path else "the DataFrame"):
            x = self.card.encoding.matrix(table)
        if not len(x):
            classes = self.classes
            return np.empty(0 if classes is None else (0, len(classes)))
        scores = self._fitted.predict(x)
        return np.column_stack([1 - scores, scores]) if self.card.task == "binary" else scores


def load_model(folder: str | os.PathLike[str]) -> Model:
    """The model in a study folder."""
    path = Path(folder).expanduser() / CARD
    try:
        raw = json.loads(path.read_bytes())
        require_format(raw["format"], FORMAT, str(path))
        card = Card.model_validate(raw)
        members = []
        for index, part in enumerate(card.members):
            path = path.with_name(part.file(index))
            members.append((part, boosters.module(part.booster).load(path.read_bytes())))
        if members:
            return Model(card, _Mean(members))
        path = path.with_name(boosters.MODEL_FILES[card.booster])
        return Model(card, boosters.module(card.booster).load(path.read_bytes()))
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
