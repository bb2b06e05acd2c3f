import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyarrow import dataset as arrow_dataset
from pyarrow import parquet

from coord.base import limits
from coord.client import resolve
from coord.data import tables
from coord.errors import InputError
from tests.support.studio import REGRESSORS, tuned

K = np.arange(120) % 6
Y = K + np.random.default_rng(0).normal(size=len(K))
LETTERS = np.array(list("abcdef"))[K]
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(K * 9, unit="D")


def frame(c, y=Y):
    return pd.DataFrame({"c": c, "y": y})


def load(train, **data):
    study = {"data": {"train": train, "label": "y", "split": "random", **data}, "model": "lightgbm"}
    return resolve(study).dataset


def encoded(encoding, source):
    """As `predict` reads it."""
    return np.vstack([encoding.matrix(one) for one in tables.stream(source, encoding.request())])


KINDS = {
    "int8": K.astype("int8"),
    "uint64": K.astype("uint64"),
    "nullable int": pd.array(K, "Int64"),
    "float16": (K / 4).astype("float16"),
    "float64": K / 7,
    "boolean": pd.array(K > 2, "boolean"),
    "text": LETTERS,
    "category of text": pd.Categorical(LETTERS),
    "category of numbers": pd.Categorical(K * 10),
    "category of versions": pd.Categorical(np.array(["1.1", "1.10", "1.2"])[K % 3]),
    "decimal": [decimal.Decimal(int(k)) / 8 for k in K],
    "date": DAYS.date,
    "timestamp": (DAYS + pd.Timedelta(minutes=90)).as_unit("ms"),
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "time": [datetime.time(k, 30) for k in K],
    "duration": pd.to_timedelta((K - 2) * 7.25, unit="h").as_unit("ms"),
    "whole days": pd.to_timedelta(K, unit="D").as_unit("s"),
    "interval": pd.arrays.IntervalArray.from_arrays(K, K + 1),
    "period": DAYS.to_period("M"),
}


@settings(max_examples=2)
@example(set(KINDS), True)
@example(set(KINDS) - {"interval", "period"}, True)
@given(st.sets(st.sampled_from(list(KINDS)), min_size=1), st.booleans())
@pytest.mark.filterwarnings("ignore")
def test_every_container_gives_the_same_matrix_and_predictions(tmp_path, kinds, has_gaps):
    table = pd.DataFrame({kind: KINDS[kind] for kind in sorted(kinds)})
    table = table[table.index % 11 != 5].reindex(table.index) if has_gaps else table
    table = table.assign(y=Y)
    table.to_csv(csv := tmp_path / "t.csv", index=False)
    table.to_parquet(columnar := tmp_path / "t.parquet")
    table.to_feather(feather := tmp_path / "t.feather")
    encoding = load(table).encoding
    expected = encoded(encoding, table)
    assert len(np.unique(expected[:, 0])) > 1
    assert load(columnar).encoding == encoding
    others = [csv, columnar, feather, parquet.read_table(columnar), arrow_dataset.dataset(columnar)]
    if not kinds & {"interval", "period"}:
        others += [pl.read_parquet(columnar), pl.scan_parquet(columnar)]
    for other in others:
        np.testing.assert_array_equal(encoded(encoding, other), expected, str(type(other)))
    for name in REGRESSORS:  # Each reads the same matrix in a way of its own.
        model = tuned(tmp_path / uuid.uuid4().hex, {"train": table, "label": "y"}, name).model()
        predicted = model.predict(table)
        assert np.ptp(predicted) > 0
        for other in others:
            np.testing.assert_array_equal(model.predict(other), predicted, str(type(other)))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(list("fedcba"))])
def test_polars_text_is_categories(kind):
    table = pl.from_pandas(frame(LETTERS)).with_columns(pl.col("c").cast(kind))
    np.testing.assert_array_equal(load(table).train.x, load(frame(LETTERS)).train.x)


@pytest.mark.parametrize(
    "array",
    [
        pa.array(LETTERS).cast(pa.string_view()),
        pa.array(LETTERS).cast(pa.large_string()).dictionary_encode(),
        pa.compute.run_end_encode(pa.array(LETTERS)),
        pa.array([uuid.UUID(int=int(k)).bytes for k in K], pa.uuid()),
        pa.array([f'"{one}"' for one in LETTERS], pa.json_()),
    ],
    ids=lambda array: str(array.type),
)
def test_arrow_text_is_categories(array):
    table = pa.record_batch({"c": array, "y": Y})
    np.testing.assert_array_equal(load(table).train.x, load(frame(LETTERS)).train.x)


def test_bins_from_cut_are_categories():
    assert len(load(frame(pd.cut(K, 6))).encoding.features[0].categories) == 6


@pytest.mark.parametrize("cell", [[1], {"a": 1}, b"a", pa.MonthDayNano([1, 0, 0])], ids=repr)
def test_other_types_are_refused_by_column_unless_dropped(cell):
    table = pa.table({"odd": pa.array([cell] * len(K)), "c": K, "y": Y})
    with pytest.raises(InputError, match=r"odd.*data\.drop"):
        load(table)
    assert load(table, drop=["odd"]).train.x.shape[1] == 1


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_are_seconds(unit):
    table = frame(pd.to_timedelta(K, unit="h").as_unit(unit))
    encoding = load(table).encoding
    np.testing.assert_array_equal(encoded(encoding, table)[:, 0], K * 3600)
    with pytest.raises(InputError, match="each cell is a duration"):
        encoded(encoding, frame(K))


@pytest.mark.parametrize(
    "codes", [[10**17 + i for i in range(6)], ["1.1", "1.10", "1.2", "1.20", "1e1", "10"]]
)
def test_codes_that_are_equal_as_floats_stay_apart(tmp_path, codes):
    (table := frame(np.array(codes)[K])).to_csv(path := tmp_path / "t.csv", index=False)
    encoding = load(path, categorical=["c"]).encoding
    assert sorted(encoding.features[0].categories) == sorted(map(str, codes))
    assert len(np.unique(encoded(encoding, table))) == 6


def test_a_whole_number_is_one_category_with_or_without_its_point():
    table = frame(np.array(["1", "1.0", "2"])[K % 3])
    assert len(load(table, categorical=["c"]).encoding.features[0].categories) == 2


def test_only_an_unordered_category_of_numbers_is_categories():
    assert load(frame(pd.Categorical(K))).encoding.features[0].kind == "category"
    assert load(frame(pd.Categorical(K, ordered=True))).encoding.features[0].kind == "number"


@pytest.mark.parametrize(
    ("labels", "keys", "classes"),
    [
        (["EU", "NA", "APAC"], {}, ["APAC", "EU", "NA"]),
        (["EU", "NA", "APAC"], {"missing": ["-99"]}, ["APAC", "EU", "NA"]),
        (["EU", "NA", "APAC"], {"missing": ["NA"]}, ["APAC", "EU"]),
        (["EU", "NA", "APAC"], {"positive": "EU"}, ["APAC", "EU"]),
        (["alt", "null", ""], {}, ["alt", "null"]),
        (["yes", "NA", "no"], {}, ["no", "yes"]),
        (["0", "NA", "1"], {}, ["0", "1"]),
        (["yes", "?", "no"], {"categorical": ["y"]}, ["?", "no", "yes"]),
    ],
)
def test_a_class_may_be_spelt_like_a_missing_cell(tmp_path, labels, keys, classes):
    (table := frame(Y, np.array(labels)[K % 3])).to_csv(path := tmp_path / "t.csv", index=False)
    for source in table, path:
        data = load(source, valid=path, **keys)
        assert sorted(data.encoding.label.categories) == classes
        assert len(data.train.y) == len(data.valid["valid"].y) == 40 * len(classes)


def test_an_index_is_a_column_where_it_is_named(tmp_path):
    indexed = frame(LETTERS).assign(z=K).set_index("c")
    indexed.to_parquet(path := tmp_path / "t.parquet")
    encoding = load(path).encoding
    np.testing.assert_array_equal(encoded(encoding, indexed), encoded(encoding, path))
    assert len(load(indexed, categorical=["c"]).encoding.features) == 2
    unnamed = load(indexed)
    assert len(unnamed.encoding.features) == 1
    assert any("reset_index" in note for note in unnamed.notes)


def test_a_partition_key_may_start_with_an_underscore(tmp_path):
    frame(K).assign(_year=2020 + K % 2).to_parquet(tmp_path / "t", partition_cols=["_year"])
    (tmp_path / "t/_temporary").mkdir()
    frame(K).to_parquet(tmp_path / "t/_temporary/part.parquet")
    assert tables.read(tmp_path / "t").shape == (len(K), 3)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_header_matches_in_any_letter_case(tmp_path, suffix):
    table, path = frame(K), tmp_path / f"t.{suffix}"
    getattr(table.rename(columns=str.upper), f"to_{suffix}")(path, index=False)
    data = load(table, valid=path)
    np.testing.assert_array_equal(data.valid["valid"].x, data.train.x)
    assert any("letter case" in note for note in data.notes)
    np.testing.assert_array_equal(load(path).train.y, load(table).train.y)


def test_headers_that_differ_only_in_case_are_not_guessed_between():
    encoding = load(pd.DataFrame({"ab": K, "y": Y})).encoding
    with pytest.raises(InputError, match="lacks"):
        encoded(encoding, pd.DataFrame({"AB": K, "Ab": K}))
    assert (encoded(encoding, pd.DataFrame({"AB": -K, "ab": K}))[:, 0] == K).all()


def test_a_nul_in_a_cell_does_not_make_utf_16(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(b"name,y\na\0b,1\nc,2\n")
    assert tables.read(path)["name"].to_pylist() == ["a\0b", "c"]


def test_a_line_just_past_the_limit_is_refused(tmp_path):
    (path := tmp_path / "t.csv").write_text("c,y\n" + "a" * (limits.LINE_BYTES + 9) + ",1\n")
    with pytest.raises(InputError, match="line of over"):
        tables.read(path)


def test_times_of_day_may_have_gaps(tmp_path):
    (path := tmp_path / "t.csv").write_text("at,y\n18:00,1\n,2\n6:30 AM,3\n")
    assert tables.read(path)["at"].to_pylist() == [datetime.time(18), None, datetime.time(6, 30)]


@pytest.mark.parametrize("typed", ["São\u00a0Paulo", "São  Paulo", "Sa\u0303o\u202fPaulo"])
def test_a_category_is_known_with_other_spaces_or_accents_apart(typed):
    encoding = load(frame(np.array(["Oslo", "São Paulo"])[K % 2])).encoding
    assert encoded(encoding, pd.DataFrame({"c": [typed, "Oslo"]})).ravel().tolist() == [1, 0]


def test_predict_names_a_row_that_has_no_features(tmp_path, caplog):
    table = frame(K).assign(a=Y.round(), b=LETTERS)
    model = tuned(tmp_path, {"train": table, "label": "y"}).model()
    (path := tmp_path / "t.csv").write_text("c,y,a,b\n,$,,\n1,2,3,a\n")
    assert len(model.predict(path)) == 2
    assert "row 1 has no value that the model knows" in caplog.text
