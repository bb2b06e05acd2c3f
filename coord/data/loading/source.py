"""What the pipeline asks of a study's tables, however they are held."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from coord.data.encoded_data import Dataset
from coord.data.encoding import Encoding
from coord.data.inspection.findings import Findings
from coord.data.inspection.sample import Sample
from coord.data.labels import LabelCells
from coord.data.loading.context import GivenTable
from coord.data.overlap import Overlap
from coord.data.roles import Roles
from coord.data.validation import Split, ToSplit
from coord.schema import Task
from coord.storage import Matrix


@dataclass(frozen=True)
class Drawn:
    """Some of train's labelled rows, to inspect."""

    table: pa.Table
    roles: Roles  # Their features are the columns to inspect.
    of_rows: int  # How many they were drawn from.


@dataclass(frozen=True)
class Decisions:
    """What the pipeline has decided before train is split."""

    task: Task
    encoding: Encoding  # It has no features until train is encoded.
    kept_marks: list[str]  # Classes that are spelt like a missing cell.
    findings: Findings
    has_copies: bool

    @property
    def roles(self) -> Roles:
        return self.findings.roles

    def classes(self, table: pa.Table) -> np.ndarray:
        """Return each row's class, as the split takes it: all 0 if the task has none."""
        if self.encoding.label.categories is None:
            return np.zeros(len(table))
        return self.encoding.labels(table)

    def queries(self, table: pa.Table) -> np.ndarray | None:
        """Return `Matrix.group` for a table."""
        groups = self.roles.groups(table) if self.task == "ranking" else None
        return None if groups is None else groups.astype(np.float64)


@dataclass(frozen=True)
class EncodedTrain:
    encoding: Encoding
    train: Matrix
    held_out: Matrix | None


class Source(Protocol):
    """A study's tables. The pipeline calls these methods in this order."""

    def read_train(self) -> Roles:
        """Read or open train, and return what the study makes of its columns."""

    def label_cells(self, label: str) -> LabelCells:
        """Return train's labels, the missing ones too."""

    def keep_labelled(self, roles: Roles, is_labelled: np.ndarray) -> None:
        """Leave out the rows that have no label. The mask is over the cells of `label_cells`."""

    def draw(self, roles: Roles, encoding: Encoding) -> Drawn:
        """Return a sample of the rows. `encoding` has only the label."""

    def has_copies(self, sample: Sample, findings: Findings) -> bool:
        """Say whether the drawn rows show that train has copies of rows."""

    def to_split(self, decisions: Decisions) -> ToSplit:
        """Return what the split needs of every row."""

    def encode_train(self, decisions: Decisions, split: Split) -> EncodedTrain:
        """Fit the features on the rows that train keeps, and encode those and the others."""

    def fingerprints(self) -> np.ndarray:
        """Return a new array with a hash of each encoded row of train's table."""

    def encode_other(
        self, table: GivenTable, decisions: Decisions, overlap: Overlap | None
    ) -> Matrix:
        """Read and encode a validation or test set, without the rows that `overlap` rules out."""

    def completed(self, dataset: Dataset) -> Dataset:
        """Return the dataset with what only this source knows of it."""
