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
class Overlap:
    findings: Findings
    prints: np.ndarray  # Train's, sorted.
    train: pa.Table  # With the columns of its groups and times.

    def counted(
        self,
        key: str,
        prints: np.ndarray,
        table: pa.Table,
        notes: list[Note],
        queries: np.ndarray | None = None,
    ) -> np.ndarray:
        """A mask of the other set's rows, from their fingerprints and their groups and times."""
        is_counted = ~copies.in_train(prints, self.prints, self.findings.has_copies)
        if queries is not None:  # A query counts whole, unless all its rows are in train.
            is_counted = np.isin(queries, queries[is_counted])
        if not is_counted.all():
            _leave_out(key, is_counted, "are also in train", FEWEST_LEFT, notes)
        if queries is not None:  # Each file may number its queries from 1.
            return is_counted
        for is_apart, reason, is_binding in self._rules(table):
            if is_apart.all():
                continue
            if is_binding:
                _leave_out(key, is_apart, reason, LEAST_APART * len(is_apart), notes)
                is_counted &= is_apart
            elif is_apart.mean() < LEAST_APART:
                notes.append(
                    Note(
                        f"Most rows of {key} {reason}, so they may score better than expected. "
                        'If new rows will be like them, set data.split="random".'
                    )
                )
        if not is_counted.any():
            _leave_out(key, is_counted, "are not apart from train", FEWEST_LEFT, notes)
        return is_counted

    def _rules(self, table: pa.Table) -> Iterator[tuple[np.ndarray, str, bool]]:
        """Which rows a split would keep apart; what the others do; and whether they are void."""
        roles, present = self.findings.roles, set(table.column_names)
        if roles.group in present:
            is_known = pc.is_in(roles.keys(table), roles.keys(self.train).drop_null().unique())
            is_binding = "group" not in roles.chosen or self.findings.is_label_by_group
            reason = f"share their {quoted(roles.group)} with train"
            yield ~np.asarray(is_known), reason, is_binding
        if roles.time and present.issuperset(roles.time_columns):
            try:
                theirs, ours = roles.times(table), roles.times(self.train)
            except InputError:
                if "time" in roles.chosen:  # Nobody promised that this set has times.
                    return
                raise
            assert theirs is not None and ours is not None
            reason = f"are earlier by {listed(roles.time_columns)} than train's last"
            yield theirs >= ours.max(), reason, "time" not in roles.chosen


def _leave_out(
    key: str, is_kept: np.ndarray, reason: str, fewest: float, notes: list[Note]
) -> None:
    some = f"{np.count_nonzero(~is_kept):,} of the {len(is_kept):,} rows of {key} {reason}"
    if is_kept.sum() < min(fewest, len(is_kept) / 2):
        raise InputError(
            f"{some}, which flatters its score. Remove {key}, or give it other rows. If new rows "
            'will be like these, set data.split="random".'
        )
    notes.append(Note(f"{some}, and do not count. {RANDOM}"))
