"""What every way of loading does with an inspection of train."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from coord.base import progress
from coord.data import monotone
from coord.data.inspection.findings import Findings, Inspection
from coord.data.inspection.sample import Sample
from coord.data.loading.decisions import Decisions
from coord.data.validation import Split
from coord.schema import Data
from coord.storage import Matrix


class Inspected(Decisions):
    findings: Findings

    @property
    def _inspected_columns(self) -> list[str]:
        """A column that is dropped can still show which rows belong together."""
        roles = self.roles
        return list(dict.fromkeys([*roles.features, *self.data.drop, *roles.splitting_columns]))

    def _inspect(self, some: pa.Table, rows: int) -> Sample:
        """Amend the roles by what `some` of train's `rows` show, and return their sample."""
        has_classes = self.encoding.label.categories is not None
        present = set(some.column_names)
        names = [name for name in self._inspected_columns if name in present]
        with progress.step("Checking for leaks"), self._about("data.train", self.data.train):
            sample = Sample.of(some.select(names), self.encoding.labels(some), has_classes, rows)
            inspection = Inspection(
                sample, self._with_constrained_kept(), self.roles, self.task == "ranking"
            )
            self.findings = inspection.findings()
        self.roles = self.findings.roles
        self.notes += self.findings.notes
        return sample

    def _with_constrained_kept(self) -> Data:
        """A column that has a monotone constraint is meant to be a feature."""
        constrained = monotone.columns(self.study.spec, self.roles.features) - {*self.data.keep}
        return self.data.model_copy(update={"keep": [*self.data.keep, *sorted(constrained)]})

    @property
    def _apart(self) -> Literal["times", "groups"] | None:
        """What coord's own split keeps apart."""
        data = self.data
        if not self.is_modern or self.task == "ranking" or data.fold:
            return None
        if data.valid and not data.folds:
            return None
        if self.roles.time:
            return "times"
        return "groups" if self.roles.group else None

    @property
    def _checks_overlap(self) -> bool:
        return (
            self.is_modern and self.data.split == "auto" and bool(self.data.valid or self.data.test)
        )

    def _clustered(self, rows: Matrix, split: Split, mask: np.ndarray | slice) -> Matrix:
        """Give `rows` their clusters. They are those of the split's rows that `mask` picks."""
        if split.cluster is None or not self.is_modern or self.task == "ranking":
            return rows
        return replace(rows, cluster=split.cluster[mask].astype(np.float64))
