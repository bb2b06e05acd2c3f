"""How a table becomes a matrix. It is fitted on train alone and ships with the model."""

import numpy as np
import pyarrow as pa

from coord import columns
from coord.columns import Column
from coord.errors import InputError, listed, quoted
from coord.record import Record


class Encoding(Record):
    features: list[Column]
    label: Column

    def matrix(self, table: pa.Table) -> np.ndarray:
        """Features are matched by name: the boosters know only positions."""
        present = set(table.column_names)
        absent = [column.name for column in self.features if column.name not in present]
        if absent:
            raise InputError(f"it lacks {listed(absent)}. Add every column that train has.")
        matrix = np.empty((table.num_rows, len(self.features)))
        for index, column in enumerate(self.features):
            matrix[:, index] = column.encode(table[column.name])
        return matrix

    def labels(self, table: pa.Table) -> np.ndarray:
        cells = table[self.label.name]
        labels = self.label.encode(cells)
        unknown = np.flatnonzero(np.isnan(labels))
        if len(unknown):
            raise InputError(
                f"it has the label {quoted(cells[int(unknown[0])].as_py())}, which train lacks: "
                f"train has {listed(self.label.categories or [])}. Spell the labels alike, or "
                "remove those rows."
            )
        return labels


def fit_features(
    train: pa.Table, cells: dict[str, columns.Cells], categorical: list[str]
) -> list[Column]:
    return [columns.fit(name, train[name], cells[name], name in categorical) for name in cells]
