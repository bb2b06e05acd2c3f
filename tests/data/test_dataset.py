import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coord.client import resolve
from coord.data import cell_types, columns, labels, splitting, tables
from coord.errors import InputError
from tests.support import samples


def load(train, **data):
    return resolve({"data": {"train": train, "label": "y", "split": "random", **data}}).dataset


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"t.csv{suffix}", {}) for suffix in ("", ".gz", ".bz2", ".xz", ".zip")),
        ("t.csv", {"sep": ";", "lineterminator": "\r\n", "encoding": "utf-8-sig"}),
        ("t.tsv", {"sep": "\t", "encoding": "utf-16", "na_rep": "NA"}),
    ],
)
def test_saved_form_reads_as_the_frame_does(tmp_path, name, options):
    frame = samples.frame("multiclass", 200, 0)
    frame.to_csv(tmp_path / name, index=False, **options)
    from_file, from_frame = load(tmp_path / name), load(frame)
    assert from_file.encoding == from_frame.encoding
    np.testing.assert_array_equal(from_file.train.x, from_frame.train.x)


words = st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Cs", "Z"]), max_size=5)


@given(st.lists(st.tuples(words, st.floats(-1e30, 1e30)), min_size=1, max_size=20))
def test_any_text_and_number_survive_a_csv(tmp_path, rows):
    texts = [f'a,"{text}\nz' for text, _ in rows]
    pd.DataFrame({"t": texts, "n": [n for _, n in rows]}).to_csv(tmp_path / "t.csv", index=False)
    table = tables.read(tmp_path / "t.csv")
    assert table["t"].to_pylist() == texts
    numbers = columns.Column(name="n", cells=cell_types.cells_of("n", table["n"])).encode(
        table["n"]
    )
    assert numbers.tolist() == [n for _, n in rows]


@given(st.binary(max_size=60), st.sampled_from([b"", b"PAR1", b"\x1f\x8b", b"a,y\n"]))
def test_any_bytes_are_read_or_explained(tmp_path, content, magic):
    (tmp_path / "t.csv").write_bytes(magic + content)
    try:
        assert len(load(tmp_path / "t.csv").train.y)
    except InputError as error:
        assert "data." in str(error)


def test_encoding_is_fitted_on_train_alone_and_matches_columns_by_name():
    train = pd.DataFrame({"n": [1.0, 2, None, 4], "c": ["b", "a", "b", None], "y": [1, 2, 1, 2]})
    valid = pd.DataFrame({"y": [2, 1], "extra": [0, 0], "c": ["new", "b"], "n": [9, None]})
    data = load(train, valid=valid)
    assert data.encoding.features[1].categories == ["a", "b"]
    np.testing.assert_array_equal(data.valid["valid"].x, [[9, np.nan], [np.nan, 1]])
    assert data.valid["valid"].y.tolist() == [1, 0]


def test_one_category_has_many_spellings():
    column = columns.fit("c", pa.chunked_array([["10", "2", "2.0"]]), "number", as_category=True)
    for cells in [2, 10, 7], [2.0, 10.0, None], [" 2", "10.0", "x"]:
        np.testing.assert_array_equal(column.encode(pa.chunked_array([cells])), [0, 1, np.nan])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "-2.5e3", "NA", "inf"], "number"),
        (["007", "12"], "text"),
        (["TRUE", "false", ""], "boolean"),
        (["2024-02-29", "2024-03-01 10:00"], "date"),
        (["10-14", "15-19"], "text"),
    ],
)
def test_cells_are_understood(cells, kind):
    assert cell_types.cells_of("c", pa.chunked_array([cells])) == kind


@pytest.mark.parametrize("form", ["{}.5", "{},5", "{}/03/2024"])
def test_stray_word_among_numbers_or_dates_is_named_and_not_taken_for_a_category(form):
    cells = [form.format(1 + n % 28) for n in range(99)] + ["twelve"]
    frame = samples.frame("binary", 100, 0).assign(price=cells)
    with pytest.raises(InputError, match=r'"price" looks .*, but row 100 holds "twelve"'):
        load(frame)
    assert load(frame, categorical=["price"]).encoding.features[5].categories
    assert load(frame, missing=["twelve"]).gaps["price"] == 1


def test_line_of_spaces_is_no_row(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n1,2\n   \n3,4\n")
    assert tables.read(tmp_path / "t.csv")["a"].to_pylist() == ["1", "3"]


def test_rows_without_a_label_are_left_out_and_reported():
    frame = samples.frame("regression", 100, 0)
    frame.loc[:9, "y"] = None
    data = load(frame, valid=samples.frame("regression", 10, 1))
    assert data.train.y.tolist() == frame.y[10:].tolist()
    assert "10 rows have no label" in data.notes[0]


@pytest.mark.parametrize(
    ("valid_labels", "expected"),
    [("no", "only one class"), ("maybe", 'the label "maybe", which train lacks')],
)
def test_unusable_validation_labels_are_refused(valid_labels, expected):
    frame = samples.frame("binary", 100, 0)
    with pytest.raises(InputError, match=f"data.valid: .*{expected}"):
        load(frame, valid=frame.assign(y=valid_labels))


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([1, 2] * 20, "binary"),
        ([True, False] * 20, "binary"),
        (list(range(1, 27)) * 10, "multiclass"),
        (np.random.default_rng(0).poisson(9, 2000).tolist(), "regression"),
        ([0.5, 1.5, 2.5] * 20, "regression"),
    ],
    ids=range(5),
)
def test_task_is_inferred(values, task):
    assert (
        labels.understand(labels.LabelCells("y", pa.chunked_array([values])), None, None)[1] == task
    )


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(0, 99))
def test_split_leaves_every_class_in_train_and_takes_a_fifth(sizes, seed):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    held_out = np.bincount(strata[splitting.stratified(strata, seed)], minlength=len(sizes))
    for size, count in zip(sizes, held_out, strict=True):
        assert count == 0 if size == 1 else 1 <= count < size and abs(count - size / 5) < 1


@given(
    st.lists(st.tuples(st.integers(-999, 999), st.sampled_from("uv")), max_size=20),
    st.sampled_from(["t.csv", "t.csv.gz", "t.csv.xz", "t.parquet"]),
)
def test_any_valid_file_gives_its_own_rows(tmp_path, rows, name):
    rows = [(0, "u"), (0, "v"), *rows]
    frame, path = pd.DataFrame(rows, columns=["a", "y"]), tmp_path / name
    (frame.to_parquet if name == "t.parquet" else frame.to_csv)(path, index=False)
    train = load(path, valid=path).train
    assert [(a, "uv"[int(y)]) for [a], y in zip(train.x, train.y, strict=True)] == rows
