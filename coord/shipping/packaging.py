"""Package a model, and find rows to check the package on."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from coord.data import encoded_data
from coord.errors import CoordError, InputError
from coord.model import Model
from coord.outputs import packages
from coord.state import StudyState
from coord.storage import Matrix, Store

MADE_UP_ROWS = 300


class Trained(Protocol):
    @property
    def store(self) -> Store: ...

    def snapshot(self) -> StudyState: ...

    def model(self) -> Model: ...


def package(
    study: Trained, format: str, out: Path, table: Any = None, interval: float | None = None
) -> tuple[Path, int]:
    """Package a study's model. Return the package's path, and how many rows it was checked on."""
    state = study.snapshot()
    model = study.model()
    rows = _validation_rows(state, study.store) if table is None else model.encoded_rows(table)
    name = state.settings.name or state.signature
    return packages.write(model, rows, format, out, name, version(state), interval)


def package_alone(
    model: Model,
    profile: bytes | None,
    format: str,
    out: Path,
    name: str,
    version: str,
    table: Any,
    interval: float | None,
) -> Path:
    """Package a model without its study. Unless there is a table, `profile` gives the rows."""
    model.card.encoding.check_packageable()
    if table is not None:
        rows = model.encoded_rows(table)
    elif profile:
        rows = _made_up_rows(profile, len(model.card.encoding.margin))
    else:
        raise InputError("rows: this model has no profile of train. Give some to check it on.")
    path, _ = packages.write(model, rows, format, out, name, version, interval)
    return path


def version(state: StudyState) -> str:
    """Name the moment at which the study's last job finished, as day.time.microsecond in UTC.

    It is the journal's time, so it is the same whenever and wherever the model is packaged.
    """
    last = max(job.finished or 0 for job in state.jobs.values())
    moment = datetime.fromtimestamp(last, UTC)
    clock = int(f"{moment:%H%M%S}")  # A version's parts have no leading zeros.
    return f"{moment:%Y%m%d}.{clock}.{moment.microsecond}"


def _validation_rows(state: StudyState, store: Store) -> Matrix:
    try:
        return encoded_data.validation(state.training_plan.training, store)
    except CoordError as error:
        problem = str(error).partition(". ")[0]
        raise InputError(f"{problem}. Name a table to check the package on, with --rows.") from None


def _made_up_rows(profile: bytes, margin_columns: int) -> Matrix:
    """Draw each feature from the deciles or the commonest categories that train has in it."""
    generator = np.random.default_rng(0)
    features = []
    for spread in json.loads(profile)["columns"]:
        features.append(generator.choice(spread["marks"] or [np.nan], MADE_UP_ROWS))
    margin = None
    if margin_columns:
        margin = generator.normal(size=(MADE_UP_ROWS, margin_columns))
    return Matrix(np.column_stack(features), np.zeros(MADE_UP_ROWS), margin=margin)
