"""Package a study's model, and find real rows to check the package on."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from coord.data import encoded_data
from coord.errors import CoordError, InputError
from coord.model import Model
from coord.outputs import packages
from coord.state import StudyState
from coord.storage import Store


class Trained(Protocol):
    @property
    def store(self) -> Store: ...

    def snapshot(self) -> StudyState: ...

    def model(self) -> Model: ...


def package(study: Trained, format: str, out: Path, table: Any = None) -> tuple[Path, int]:
    """Where it is, and how many rows it was checked on."""
    state, model = study.snapshot(), study.model()
    try:
        if table is None:
            rows = encoded_data.validation(state.training_plan.training, study.store)
    except CoordError as error:
        problem = str(error).partition(". ")[0]
        raise InputError(f"{problem}. Name a table to check the package on, with --rows.") from None
    rows = rows if table is None else model.encoded_rows(table)
    name = state.settings.name or state.signature
    return packages.write(model, rows, format, out, name, version(state))


def version(state: StudyState) -> str:
    """Name the moment at which the study's last job finished, as day.time.microsecond in UTC.

    It is the journal's time, so it is the same whenever and wherever the model is packaged.
    """
    last = max(job.finished or 0 for job in state.jobs.values())
    moment = datetime.fromtimestamp(last, UTC)
    clock = int(f"{moment:%H%M%S}")  # A version's parts have no leading zeros.
    return f"{moment:%Y%m%d}.{clock}.{moment.microsecond}"
