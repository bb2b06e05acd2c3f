"""Columns that become numbers batch by batch end as they would if their text were kept."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coord.boosters.shapes import Shape
from coord.data import tables
from coord.data.readers import plain, text
from coord.data.readers.request import Request
from coord.errors import InputError
from coord.schema import DataPlan
from coord.storage import Matrix

USUAL = st.sampled_from(
    [["1", "22", "-3"], ["0.5", "1.25", "3"], ["1.234", "7"], ["", "2.5", "NA"]]
)
ODD = st.sampled_from(["007", "1,5", "1.234", "x", "", "nan", "NAN", " 4", "?", "1e3", "$5", "inf"])


def outcome(path, kinds):
    request = Request(typed=True, kinds=kinds, missing=["22"])
    try:
        table = tables.read(path, request=request)
    except InputError as error:
        return str(error)
    return table.schema, repr(table.to_pydict()), request.found, request.notes


@settings(max_examples=2 * settings().max_examples)
@given(
    st.lists(USUAL, min_size=2, max_size=3),
    st.lists(st.tuples(st.integers(0, 29), st.integers(0, 1), ODD), max_size=3),
    st.booleans(),
    st.sampled_from([12, 60, 10_000]),
)
def test_table_is_the_same_as_from_its_text(tmp_path, usual, odd, is_known, piece):
    rows = [[cells[row % len(cells)] for cells in usual] for row in range(30)]
    for row, column, cell in odd:
        rows[row][column] = cell
    names = list("abc"[: len(usual)])
    (path := tmp_path / "t.csv").write_text("".join(";".join(r) + "\n" for r in [names, *rows]))
    kinds = dict.fromkeys(names, "number") if is_known else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "PIECE", piece)
        found = outcome(path, kinds)
        patch.setattr(plain.Converter, "converted", lambda self, batch: batch)
        assert found == outcome(path, kinds)


def test_late_code_keeps_its_whole_column_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "PIECE", 40)
    (path := tmp_path / "t.csv").write_text("zip,x\n" + "10115,1.50\n" * 50 + "01067,2\n")
    table = tables.read(path, request=Request(typed=True))
    assert table["zip"].to_pylist() == ["10115"] * 50 + ["01067"]
    assert table["x"].equals(pa.chunked_array([[1.5] * 50 + [2.0]]))


@pytest.mark.parametrize(("value", "is_far"), [(4.0, False), (9.0, False), (12.0, True)])
def test_outlier_is_found_in_a_row_that_the_sample_lacks(value, is_far):
    x = np.random.default_rng(0).normal(size=(50_000, 2))
    x[7, 1] = value
    data = DataPlan.model_construct(rows=50_000, features=2, categorical=[], classes=0)
    assert Shape.of(data, Matrix(x, x[:, 0])).has_outliers == is_far
