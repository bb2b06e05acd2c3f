"""Amounts, dates in numbers and spellings of one category are read for what they mean."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coord.data import spellings, tables
from coord.data.readers.request import Request
from coord.errors import InputError
from coord.portable import words
from tests.data.test_large import assert_same, saved, study, table
from tests.support.cells import encoding_of, loaded

NUMBERS = np.arange(40) * 37.5 + 12
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(40) * 13, "D")
SERIALS = (DAYS - pd.Timestamp("1899-12-30")).days
SECONDS = (DAYS - pd.Timestamp("1970-01-01")).total_seconds().astype(int)


def read(cells, name="c", **keys):
    request = Request(typed=True, is_strict=True, **keys)
    return tables.read(pd.DataFrame({name: cells}), request=request)[name], request


def german(number):
    return f"{number:,.1f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("spell", "unit"),
    [
        ("{} kg".format, "kg"),
        ("{}KG".format, "kg"),
        ("{}m²".format, "m²"),
        ("{} km/h".format, "km/h"),
        ("{} °C".format, "°C"),
        ("{} widgets".format, "widget"),
        ("USD {:,}".format, "USD"),
        ("{} EUR".format, "EUR"),
        ("R$ {}".format, "BRL"),
        ("Rs. {}".format, "Rs"),
        ("${}/h".format, "$ /h"),
        (lambda number: f"€ {german(number)}", "EUR"),
        (lambda number: f"{number} EUR" if number % 2 else f"€{number}", "EUR"),
        (lambda number: f"{number} kg" if number % 2 else f"{number}", "kg"),
        (lambda number: f"{number} kg" if number % 2 else f"{number * 1000} g", "kg"),
        (lambda number: f"${number / 1000}k" if number > 1000 else f"${number}", "$"),
    ],
)
def test_amounts_are_numbers_in_one_unit(spell, unit):
    cells, request = read(list(map(spell, NUMBERS)))
    np.testing.assert_allclose(cells, NUMBERS)
    assert request.meanings["c"].unit == unit


@pytest.mark.parametrize(
    "cells",
    [
        [f"A{at}" for at in range(40)],
        [f"SKU {at}" for at in range(40)],
        [f"CAD{at:03}" for at in range(40)],
        [f"{at}X" for at in range(40)],
        [f"{at}{'ABCDEFKLM'[at % 9]}" for at in range(1, 41)],
        [f"{at} {['Main St', 'High St', 'Elm Rd'][at % 3]}" for at in range(1, 41)],
        [f"{at}/{2 + at % 2}" for at in range(40)],
        ["1st", "2nd", "3rd", *(f"{at}th" for at in range(4, 21))],
        ["36 months", "60 months"] * 20,
        ["$5", "€5"] * 20,
    ],
    ids=lambda cells: cells[1],
)
def test_codes_and_a_handful_of_amounts_stay_categories(cells):
    assert read(cells)[0].to_pylist() == cells


@pytest.mark.parametrize(
    "pair",
    [
        ("${}", "€{}"),
        ("USD {}", "EUR {}"),
        ("{} kg", "{} cm"),
        ("{} kg", "{} stone"),
        ("{}%", "{}"),
    ],
)
def test_units_that_do_not_convert_stop_with_both_fixes(pair):
    cells = [pair[at % 2].format(number) for at, number in enumerate(NUMBERS)]
    with pytest.raises(InputError, match=r'"c" holds both .* one unit, or.*"categorical": \["c"\]'):
        read(cells)
    assert len(encoding_of({"c": cells}, categorical=["c"]).features[0].categories) == 40


def test_a_label_with_a_unit_is_a_number_in_that_unit():
    labels = [f"{one} kg" if one % 2 else f"{one * 1000} g" for one in NUMBERS]
    data = loaded({"c": NUMBERS % 7, "y": labels})
    assert data.task == "regression"
    np.testing.assert_allclose(data.train.y, NUMBERS)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("order_date", SERIALS),
        ("shippedOn", SERIALS * 1.0),
        ("Datum", [f"{one},0000" for one in SERIALS]),
        ("c", SERIALS),
        ("c", [str(one) for one in SERIALS[:20]] + list(DAYS[20:].strftime("%Y-%m-%d"))),
        ("date_key", DAYS.strftime("%Y%m%d").astype(int)),
        ("created_at", SECONDS),
        ("timestamp", SECONDS * 1000),
    ],
)
def test_dates_that_are_written_as_numbers_are_dates(name, cells):
    found, _ = read(cells, name)
    assert found.cast(pa.timestamp("us")).to_pylist() == list(DAYS)


def test_serial_dates_from_before_1990_need_a_name_that_speaks_of_time():
    serials = 25_569 + np.arange(40) * 401
    assert str(read(serials, "hired")[0][0].as_py().date()) == "1970-01-01"
    assert read(serials, "c")[0].to_pylist() == list(serials)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("salary", SERIALS),
        ("zip", SERIALS),
        ("c", SERIALS // 100 * 100),
        ("c", SERIALS + 0.5),
        ("c", SECONDS),
        ("customer_id", DAYS.strftime("%Y%m%d").astype(int)),
        ("date", DAYS.year),
        ("date", DAYS.strftime("%Y%m%d%H").astype(int)),
        ("response_time", SERIALS - 44_000),
        ("candidate_votes", (SERIALS - 44_900) * 100),
    ],
)
def test_other_numbers_stay_numbers(name, cells):
    assert read(cells, name)[0].to_pylist() == list(cells)


def test_serial_dates_get_their_parts_unless_they_are_kept_as_they_are():
    data = loaded({"date": SERIALS})
    np.testing.assert_array_equal(data.train.x[:, 1:].T, [DAYS.day_of_week, DAYS.day, DAYS.month])
    assert any("spreadsheet's dates. data.keep" in note for note in data.notes)
    np.testing.assert_array_equal(loaded({"date": SERIALS}, keep=["date"]).train.x.T, [SERIALS])


@pytest.mark.parametrize("twin", ["KÖLN", "Köln\u200b", "Köln.", "Ko\u0308ln", "\uff2böln"])
def test_two_spellings_are_one_category_unless_they_are_kept(twin):
    cells = {"c": ["Köln", "Oslo", twin, "Oslo"] * 10}
    data = loaded(cells)
    assert data.encoding.features[0].categories == ["Köln", "Oslo"]
    assert data.train.x[:4, 0].tolist() == [0, 1, 0, 1]
    assert any("are one. data.keep" in note for note in data.notes)
    assert len(encoding_of(cells, keep=["c"]).features[0].categories) == 3


def test_a_class_is_spelt_as_most_rows_spell_it_and_yes_stays_positive():
    data = loaded({"c": NUMBERS, "y": ["YES", "no", "YES", "yes", "no"] * 8})
    assert (data.task, data.encoding.label.categories) == ("binary", ["no", "YES"])
    assert data.train.y[:5].tolist() == [1, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("names", "count"),
    [
        (["aB3x", "Ab3X", "k9Qz", "K9qZ"], 4),
        (["ab", "aB", "Ab", "AB"], 4),
        (["AA", "Aa", "aa"], 3),
        (list("abcdefghijklmnABCDEFGHIJKLMN"), 28),
        (["m", "M", "f", "F"], 2),
        (["iPhone", "IPHONE", "iOS", "IOS", "McDonald", "Mcdonald"], 3),
        (["c001", "C001", "C002"], 2),
    ],
)
def test_case_counts_only_in_codes_that_need_it(names, count):
    assert len(spellings.merged(sorted(names)).names) == count


@given(st.lists(st.text("कमरतபகمكתשéß", min_size=1, max_size=3), min_size=1, max_size=4), st.data())
def test_a_word_keeps_its_combining_marks(stems, data):
    marks = st.sampled_from(["\u093e", "\u0940", "\u094d", "\u0bbf", "\u064e", "\u05b8", "\u200c"])
    written = [stem + data.draw(marks) + stem for stem in stems]
    assert len(words.whole_terms(" ".join(written))) == 2 * len(written) - 1


def test_a_script_without_spaces_gives_its_letters_and_their_pairs():
    assert words.whole_terms("东京ok") == ["东", "京", "ok", "东 京", "京 ok"]
    assert words.whole_terms("ดีมาก")[:2] == ["ดี", "ม"]


@pytest.mark.parametrize("kind", ["folder", "csv.gz"])
def test_a_large_table_is_read_alike(tmp_path, kind):
    frame, rng = table()[["age", "city", "y"]], np.random.default_rng(0)
    mass = rng.integers(1, 900, len(frame))
    frame["mass"] = [f"{n} kg" if row < 2900 else f"{n}000 g" for row, n in enumerate(mass)]
    frame["paid_on"] = rng.integers(44_000, 45_000, len(frame))
    frame["rate_by_date"] = np.append(rng.integers(60_000, 70_000, len(frame) - 1), 90_000)
    frame["at"] = rng.choice(DAYS.strftime("%Y-%m-%d 09:00+09:00"), len(frame))
    frame.loc[2000:2100, "city"] = "OSLO"
    encoding = assert_same(study(saved(frame, tmp_path, kind), split="random"), tmp_path).encoding
    found = {name: m.unit or m.count or m.zone for name, m in encoding.meanings.items()}
    assert found == {"mass": "kg", "paid_on": "serial", "at": "+09:00"}
