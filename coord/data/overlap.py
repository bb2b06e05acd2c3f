"""The rows of `valid` and `test` that would flatter a score, and so do not count."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import copies
from coord.data.inspection.findings import RANDOM, Findings
from coord.errors import InputError, listed, quoted
from coord.schema import Note

FEWEST_LEFT = 10
LEAST_APART = 0.5  # If fewer of a set's rows are apart from train, it was split another way.


@dataclass(frozen=True)
class _Rule:
    """One way in which a split keeps rows apart from train."""

    is_apart: np.ndarray  # For each row of the other set.
    reason: str  # What the other rows do.
    is_binding: bool  # Whether they are left out, or only pointed out.


@dataclass(frozen=True)
class Overlap:
    findings: Findings
    has_copies: bool
    prints: np.ndarray  # Train's, sorted.
    train: pa.Table  # The columns of its groups and times.

    def counted(
        self,
        key: str,
        prints: np.ndarray,
        table: pa.Table,
        notes: list[Note],
        queries: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return a mask of another set's rows that count, and note why the others do not."""
        is_counted = ~copies.in_train(prints, self.prints, self.has_copies)
        if queries is not None:  # A query counts whole, unless all its rows are in train.
            is_counted = np.isin(queries, queries[is_counted])
        if not is_counted.all():
            notes.append(_left_out(key, is_counted, "are also in train", FEWEST_LEFT))
        if queries is not None:  # Each file may number its queries from 1.
            return is_counted
        for rule in self._rules(table):
            if rule.is_apart.all():
                continue
            if rule.is_binding:
                fewest = LEAST_APART * len(rule.is_apart)
                notes.append(_left_out(key, rule.is_apart, rule.reason, fewest))
                is_counted &= rule.is_apart
            elif rule.is_apart.mean() < LEAST_APART:
                notes.append(
                    Note(
                        f"Most rows of {key} {rule.reason}, so they may score better than "
                        'expected. If new rows will be like them, set data.split="random".'
                    )
                )
        if not is_counted.any():
            notes.append(_left_out(key, is_counted, "are not apart from train", FEWEST_LEFT))
        return is_counted

    def _rules(self, table: pa.Table) -> Iterator[_Rule]:
        roles = self.findings.roles
        present = set(table.column_names)
        if roles.group in present:
            is_known = pc.is_in(roles.keys(table), roles.keys(self.train).drop_null().unique())
            is_binding = "group" not in roles.chosen or self.findings.is_label_by_group
            reason = f"share their {quoted(roles.group)} with train"
            yield _Rule(~np.asarray(is_known), reason, is_binding)
        if roles.time and present.issuperset(roles.time_columns):
            is_given = "time" not in roles.chosen
            try:
                times = roles.times(table)
                train_times = roles.times(self.train)
            except InputError:
                if is_given:
                    raise
                return  # Nobody promised that this set has times.
            assert times is not None and train_times is not None
            reason = f"are earlier by {listed(roles.time_columns)} than train's last"
            yield _Rule(times >= train_times.max(), reason, is_binding=is_given)


def _left_out(key: str, is_kept: np.ndarray, reason: str, fewest: float) -> Note:
    """Return a note on the rows that are left out. Refuse the set if it keeps too few."""
    fact = f"{np.count_nonzero(~is_kept):,} of the {len(is_kept):,} rows of {key} {reason}"
    if is_kept.sum() < min(fewest, len(is_kept) / 2):
        raise InputError(
            f"{fact}, which flatters its score. Remove {key}, or give it other rows. If new rows "
            'will be like these, set data.split="random".'
        )
    return Note(f"{fact}, and do not count. {RANDOM}")
