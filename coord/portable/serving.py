"""A packaged model as MLflow loads it. This alone needs pandas, which MLflow brings."""

import csv
import io
import math
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from . import runtime
from .values import Unusual


class Served:
    def __init__(self) -> None:
        self._pandas = import_module("pandas")
        self._model = runtime.load()
        self._lost_in_csv = {}
        for column in self._model.encoding["features"]:
            if column["cells"] == "text" and column.get("categories"):
                self._lost_in_csv[column["name"]] = self._read_as_gaps(column["categories"])

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """Return the columns of `coord predict`. The signature has made the input a DataFrame."""
        for name, lost in self._lost_in_csv.items():
            if lost and _may_have_lost_text(model_input[name]):
                raise Unusual(
                    f"column {name!r} holds NaN, which pandas makes of both a gap and the category "
                    f"{lost[0]!r}. Send JSON, with null for a gap, or put a space after the "
                    "category and in each gap"
                )
        columns = self._model.predict_columns(model_input, (params or {}).get("interval") or None)
        return self._pandas.DataFrame(columns, index=model_input.index)

    def _read_as_gaps(self, categories: Iterable[str]) -> list[str]:
        """Find the categories, such as "None", that MLflow's reader of CSV takes for gaps."""
        names = self._pandas.Series(list(categories), dtype=object)
        text = io.StringIO(names.to_csv(index=False, quoting=csv.QUOTE_ALL))
        read = self._pandas.read_csv(text, dtype=object).iloc[:, 0]
        return list(names[read.isna()])


def _may_have_lost_text(cells: Any) -> bool:
    """Say whether the cells came from a CSV and have a gap.

    MLflow reads a CSV's text as Python objects, with NaN for a gap. JSON's gaps are None.
    """
    if cells.dtype != object:
        return False
    return any(isinstance(cell, float) and math.isnan(cell) for cell in cells)


def _load_pyfunc(path: str) -> Served:
    """MLflow calls this."""
    return Served()
