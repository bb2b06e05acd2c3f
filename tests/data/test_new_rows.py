"""New rows mean what train's meant, or are refused: in files, frames, dicts and packages."""

import datetime as dt
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coord.errors import InputError
from coord.portable import values
from tests.support.cells import encoded, loaded

N = np.arange(1, 61)
TIMES = pd.Timestamp("2024-01-01") + pd.to_timedelta(N * 151, "h")
TRAINS = {
    "plain": N * 1.5,
    "percent": [f"{n}%" for n in N],
    "dollars": [f"${n * 50:,}" for n in N],
    "kilos": [f"{n} kg" for n in N],
    "mixed": [f"{n} kg" if n % 2 else f"{n} g" for n in N],
    "german": [f"{n}.000,5" for n in N],
    "days": TIMES.normalize(),
    "naive": TIMES,
    "tokyo": TIMES.tz_localize("Asia/Tokyo"),
    "paris": TIMES.tz_localize("UTC").tz_convert("Europe/Paris").astype(str),
    "utc": TIMES.tz_localize("UTC"),
    "serial": 45_000 + N * 9,
    "flag": N % 3 == 0,
    "answer": np.array(["False", "True", "Unknown"])[N % 3],
    "yes": np.array(["no", "yes"])[N % 2],
    "code": np.array(["007", "250.10", "V1", "1.1", "1.10"])[N % 5],
    "city": np.array(["London", "Paris", "São Paulo"])[N % 3],
}
NOON = 19_753.5  # Of 31 January 2024, in days since 1970.


@cache
def trained(kind):
    return loaded({"c": TRAINS[kind]}, missing=[-1])


def every_way(cell, folder):
    pd.DataFrame({"c": [cell], "other": ["x"]}).to_csv(folder / "new.csv", index=False)
    return [{"c": cell}, pd.DataFrame({"c": [cell]}), [{"c": cell}] * 201, folder / "new.csv"]


@pytest.mark.parametrize(
    ("kind", "cell", "expected"),
    [
        ("percent", "12 %", 0.12),
        ("percent", 0, 0),
        ("dollars", 1200, 1200),
        ("dollars", "$1.2k", 1200),
        ("kilos", "500 g", 0.5),
        ("kilos", "2 LBS", 0.90718474),
        ("german", 7.5, 7.5),
        ("german", "7,5", 7.5),
        ("plain", "TRUE", 1),
        ("naive", 45_322.5, NOON),
        ("days", 20240131, NOON - 0.5),
        ("days", "2024-01-31T00:00:00+09:00", NOON - 0.5),
        ("serial", 45_322, NOON - 0.5),
        ("serial", "31 Jan 2024", NOON - 0.5),
        ("tokyo", "2024-01-31T13:00:00+01:00", NOON),
        ("tokyo", 1_706_702_400, NOON),
        ("utc", "2024-01-31 12:00", NOON),
        ("flag", "yes", 1),
        ("flag", 0.0, 0),
        ("answer", True, 1),
        ("answer", 0, 0),
        ("yes", True, 1),
        ("code", 7, 0),
        ("code", 250.1, 3),
        ("city", "SÃO  PAULO", 2),
    ],
)
def test_a_cell_is_converted_where_that_is_certain(tmp_path, kind, cell, expected):
    for rows in every_way(cell, tmp_path):
        assert encoded(trained(kind), rows)[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        ("plain", "50%"),
        ("plain", "$50"),
        ("percent", 10),
        ("percent", 0.1),
        ("dollars", "€100"),
        ("dollars", "JPY 100"),
        ("kilos", "12 cm"),
        ("mixed", 500),
        ("naive", pd.Timestamp("2024-01-31", tz="Asia/Tokyo")),
        ("naive", "2024-01-31T10:00:00Z"),
        ("naive", 2024),
        ("tokyo", dt.datetime(2024, 1, 31, 10)),
        ("paris", 45_322),
        ("flag", 2),
        ("city", 3),
        ("city", True),
    ],
)
def test_any_other_cell_is_refused_by_its_column(tmp_path, kind, cell):
    for rows in every_way(cell, tmp_path):
        with pytest.raises(InputError, match='column "c"'):
            encoded(trained(kind), rows)


def test_a_number_that_two_categories_spell_is_refused():
    with pytest.raises(InputError, match=r'may be train\'s "1\.1" or "1\.10"'):
        encoded(trained("code"), {"c": 1.1})


def test_a_column_keeps_its_decimal_mark(tmp_path):
    data = trained("german")
    assert encoded(data, pd.DataFrame({"c": ["7.500"]})).tolist() == [[7500]]
    assert encoded(data, pd.DataFrame({"c": ["7.500", 1.234]})).tolist() == [[7500], [1.234]]
    (tmp_path / "new.json").write_text('{"c": 1.234}\n{"c": "7.500"}\n')
    assert encoded(data, tmp_path / "new.json").tolist() == [[1.234], [7500]]
    (tmp_path / "new.csv").write_text("c,other\n7.500,x\n")
    with pytest.raises(InputError, match=r"Set data\.decimal"):
        encoded(data, tmp_path / "new.csv")


@pytest.mark.parametrize(("kind", "zone"), [("tokyo", "Asia/Tokyo"), ("paris", "Europe/Paris")])
def test_a_dates_parts_are_read_from_trains_clock(kind, zone):
    times = pd.date_range("2025-03-29", periods=60, freq="h", tz="America/New_York")
    data, local = trained(kind), times.tz_convert(zone)
    found = encoded(data, pd.DataFrame({"c": times})).T
    parts = dict(zip(data.encoding.titles, found, strict=True))
    np.testing.assert_array_equal(parts["c (hour)"], local.hour)
    np.testing.assert_array_equal(parts["c (weekday)"], local.day_of_week)


def test_a_given_set_is_held_to_train_too():
    test = pd.DataFrame({"c": [f"€{n}" for n in N], "y": N / 7})
    with pytest.raises(
        InputError, match=r'data\.test.*column "c" holds "€1", and train is in "\$"'
    ):
        loaded({"c": TRAINS["dollars"]}, test=test)


def test_renamed_categories_are_refused_and_new_ones_are_not():
    with pytest.raises(InputError, match='holds "LON", "PAR", "SAO", and train has categories'):
        encoded(trained("city"), pd.DataFrame({"c": ["LON", "PAR", "SAO"] * 10}))
    pairs = [
        (["Oslo", "Lima"], ["Rome"]),
        (["Jan", "Feb"], ["Mar", "Apr"]),
        (["S1", "S2"], ["S3", "S4"]),
    ]
    for old, new in pairs:
        data = loaded({"c": old * 20})
        assert (encoded(data, pd.DataFrame({"c": new * 20})) == encoded(data, {"c": None})).all()


def test_predictions_line_up_with_the_rows_of_a_file(tmp_path):
    data = loaded({"c": np.where(N % 4, N, np.nan)})
    for content in "c\n1\n\n3\n\n", "c,other\n1,x\n,\n3,x\n,\n":
        (tmp_path / "new.csv").write_text(content)
        np.testing.assert_array_equal(encoded(data, tmp_path / "new.csv").T, [[1, np.nan, 3]])


DIGITS = st.sampled_from(
    ["0", "7", "-1", "7.500", "7,500", "1,5", "1.5", "1.234,5", "1e3", "45322"]
)
AROUND = st.sampled_from(["{}", "{}%", "${}", "({})", "{} kg", "{}g", "USD {}", "{} €", "{}k"])
ZONES = st.sampled_from([None, dt.UTC, dt.timezone(dt.timedelta(hours=9))])
STAMPS = st.builds(
    lambda hours, zone: dt.datetime(2024, 3, 30, tzinfo=zone) + dt.timedelta(hours=hours),
    st.integers(0, 48),
    ZONES,
)
NUMBERS = st.sampled_from([0, 1, -1, 7, 1.1, 1.234, 250.1, 45_322.25, 20240131, 1_706_702_400])
WORDS = st.sampled_from(["LONDON", "Rome", " yes ", "TRUE", "Unknown", "007", "1.10", "NA", "-"])
OTHERS = st.one_of(st.none(), st.booleans(), NUMBERS, NUMBERS.map(str), WORDS)
AMOUNTS = st.builds(str.format, AROUND, DIGITS)
DATES = st.one_of(STAMPS, STAMPS.map(str), STAMPS.map(dt.datetime.date))


@settings(max_examples=20 * settings().max_examples)
@given(st.sampled_from(list(TRAINS)), st.data())
def test_a_package_encodes_as_predict_does_or_refuses(kind, data):
    train = trained(kind)
    own = DATES if train.encoding.features[0].cells == "date" else AMOUNTS
    cells = data.draw(st.lists(st.one_of(own, OTHERS), min_size=1, max_size=3))
    encoder = values.Encoder(train.encoding.model_dump(), train.format.decimal)
    frame = pd.DataFrame({"c": cells}, dtype=object)
    try:
        packaged, _ = encoder.table(frame)
    except values.Unusual:
        return
    np.testing.assert_array_equal(packaged, encoded(train, frame))


def test_a_date_in_data_missing_is_missing_in_any_spelling():
    data = loaded({"c": TRAINS["days"]}, missing=["31.12.9999"])
    packaged, _ = values.Encoder(data.encoding.without_fills().model_dump()).rows(
        [{"c": "9999-12-31"}]
    )
    assert np.isnan(packaged).all()
