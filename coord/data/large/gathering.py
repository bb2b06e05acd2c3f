"""Put together what `writing` answers for each piece of a table."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from coord.data import totals
from coord.data.encoding import Encoding
from coord.data.large.passes import Answer
from coord.data.large.writing import Summary
from coord.storage import Matrix, matrix
from coord.storage.parts import Part


class WrittenSet:
    """One set: its parts, and for each key of the answers, the arrays of all pieces."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.arrays: dict[str, list[np.ndarray]] = defaultdict(list)

    @property
    def rows(self) -> int:
        return int(self._joined("size").sum())

    @property
    def class_counts(self) -> list[int]:
        """The rows of each class. Without classes, all rows count as one."""
        return [int(count) for count in self._summed("classes")] or [self.rows]

    @property
    def gaps(self) -> np.ndarray:
        """How many NaNs each feature has."""
        return self._summed("gaps")

    @property
    def weight_ends(self) -> np.ndarray:
        """The least and the greatest weight of each batch."""
        return self._joined("ends")

    def random_rows(self, encoding: Encoding) -> Matrix:
        return self._matrix("sample", encoding)

    def sample(self, encoding: Encoding) -> Matrix:
        """Return the random rows, and what they lack that bears on the choice of a model.

        That is a row of each class that they miss, or the lowest label if it is not positive.
        It can be called once, since it frees the arrays.
        """
        sample = self.random_rows(encoding)
        spare = self._matrix("spare", encoding)
        for role in sample.arrays():
            del self.arrays[f"sample {role}"]
        labels, first_rows = np.unique(spare.y, return_index=True)
        if encoding.label.categories is not None:
            lacking = first_rows[~np.isin(labels, sample.y)]
        elif labels[0] <= 0 and labels[0] < sample.y.min():
            lacking = first_rows[:1]
        else:
            return sample
        return matrix.stacked([sample, spare.take(lacking)]) if len(lacking) else sample

    def _joined(self, key: str) -> np.ndarray:
        return np.concatenate(self.arrays.get(key, [np.empty(0)]))

    def _summed(self, key: str) -> np.ndarray:
        batches = len(self._joined("size"))
        return np.asarray(self._joined(key).reshape(batches, -1).sum(axis=0))

    def _matrix(self, purpose: str, encoding: Encoding) -> Matrix:
        keys = [key for key in self.arrays if key.startswith(purpose)]
        arrays = {key.removeprefix(f"{purpose} "): self._joined(key) for key in keys}
        rows = len(arrays["y"])
        arrays["x"] = arrays["x"].reshape(rows, -1)
        if len(encoding.margin) > 1:
            arrays["margin"] = arrays["margin"].reshape(rows, -1)
        return Matrix(**arrays)


class Gathered:
    """One table: its sets, and the `Summary` of all its pieces."""

    def __init__(self, answers: Iterable[Answer], sets: int) -> None:
        self.sets = [WrittenSet() for _ in range(sets)]
        self.gaps = Counter[str]()
        self.unlabelled = 0
        self.unseen: list[str] | None = None
        self.prints: list[np.ndarray] = []  # For each piece, those of its labelled rows.
        self._sums = Counter[str]()
        self._last: dict[str, float | None] = {}
        self._columns: dict[str, list[pa.Array]] = defaultdict(list)
        for answer in answers:
            self._add_summary(Summary.read(answer.pop("about")))
            self._add_arrays(answer)

    @property
    def columns(self) -> pa.Table:
        """The columns of groups and times."""
        return pa.table({name: pa.chunked_array(chunks) for name, chunks in self._columns.items()})

    @property
    def ending(self) -> pa.Table:
        """A short table with the same last row, and the same sums above it."""
        rows_above = totals.FEWEST_SUMMED
        columns = {}
        for name, last in self._last.items():
            cell_above = (self._sums[name] - (last or 0)) / rows_above
            last_cell = None if last is None else float(last)
            columns[name] = pa.array([cell_above] * rows_above + [last_cell], pa.float64())
        return pa.table(columns)

    def _add_summary(self, summary: Summary) -> None:
        self.gaps.update(summary.gaps)
        self._sums.update(summary.sums)
        self.unlabelled += summary.unlabelled
        if summary.last is not None:
            self._last = summary.last
        if self.unseen is None:
            self.unseen = summary.unseen
        for fate, part in summary.parts:
            self.sets[fate].parts.append(Part.model_validate(part))

    def _add_arrays(self, answer: Answer) -> None:
        self.prints.append(np.asarray(answer.pop("prints", np.empty(0, np.uint64))))
        for key, array in answer.items():
            owner, _, name = key.partition(" ")
            if owner == "column":
                self._columns[name].append(array)
            else:
                self.sets[int(owner)].arrays[name].append(np.asarray(array))
