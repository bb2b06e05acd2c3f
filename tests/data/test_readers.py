"""A table in any form that people save gives what the clean file gives."""

import datetime as dt
import gzip
import os
import threading

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from coord.client import resolve
from coord.data import tables
from coord.data.readers import text
from coord.data.readers.request import Request
from coord.errors import InputError
from tests.support import samples
from tests.support.machines import call
from tests.support.studio import tuned


def make():
    frame = samples.frame("binary", 120, 0)
    rng = np.random.default_rng(1)
    return frame.assign(
        spend=frame.spend.round(4),
        price=rng.integers(-99_999_999, 999_999_999, 120) / 100,
        code=rng.choice(["007", "042", "310"], 120),
        day=pd.Timestamp("2022-12-01") + pd.to_timedelta(rng.integers(0, 500, 120), "D"),
    ).drop(columns="noise")


CLEAN = make()


def load(train, **data):
    return resolve(
        {"data": {"train": train, "label": "y", "split": "random", **data}, "model": "lightgbm"}
    ).dataset


def csv(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def prices(spell):
    return CLEAN.assign(price=CLEAN.price.map(spell))


def swapped(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def among_rows(extra):
    lines = csv().splitlines()
    return "\n".join([*lines[:9], extra, *lines[9:], extra, extra, ""])


def excel(path, **options):
    with pd.ExcelWriter(path, "openpyxl") as book:
        CLEAN.to_excel(book, sheet_name="rows", index=False, **options)
        if options:
            book.sheets["rows"]["A1"] = "Customers, 2023"


def parts(path, save):
    for place, start in enumerate(range(0, 120, 10)):
        (path / "_tmp").mkdir(parents=True, exist_ok=True)
        save(CLEAN[start : start + 10], path / f"part-{place}")
    (path / "_SUCCESS").touch()


TEXTS = {
    **{name: csv(sep=sep) for name, sep in {"semicolon": ";", "tab": "\t", "pipe": "|"}.items()},
    "decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(
        CLEAN.assign(spend=CLEAN.spend.map("{:.4f}".format).str.replace(".", ","))
    ),
    "thousands": csv(prices("{:,.2f}".format)),
    "thousands with points": csv(prices(swapped), sep=";", decimal=","),
    "thousands with spaces": csv(prices(lambda n: swapped(n).replace(".", "\u202f")), sep=";"),
    "thousands with apostrophes": csv(prices(lambda n: f"{n:,.2f}".replace(",", "'"))),
    "accounts": csv(prices(lambda n: f"${n:,.2f}" if n >= 0 else f"(${-n:,.2f})")),
    "euros": csv(prices(lambda n: f"{swapped(n)}\u00a0€".replace("-", "\u2212")), sep=";"),
    "percents": csv(prices(lambda n: f"{round(n * 100)}%")),
    "crlf": csv(lineterminator="\r\n"),
    "cr": csv(lineterminator="\r"),
    "no last newline": csv().rstrip(),
    "title": "Customers\nExported by Ann, 3 May\n\n" + csv(),
    "padded title": "Customers;;;;;;;\nAs of;2024-05-03;;;;;;\n;;;;;;;\n" + csv(sep=";"),
    "comments": "# from the warehouse\n# rows: 120, all\n" + csv(),
    "stated separator": "sep=;\n" + csv(sep=";"),
    "blank rows": "\n\n" + among_rows(""),
    "rows of separators": among_rows(",,,,,,,"),
    "rows of spaces": among_rows("   "),
    "padded cells": csv(sep="\0").replace("\0", " ; "),
    "padded quotes": csv(sep="\0", quoting=1).replace("\0", ", "),
    "single quotes": csv(quoting=1, quotechar="'"),
    "trailing separators": csv().replace("\n", ",,\n"),
    "trailing separator after rows": csv().replace("\n", ",\n").replace(",\n", "\n", 1),
    **{f"missing {mark}": csv(na_rep=mark) for mark in ("NA", "N/A", "?", "null", "#N/A")},
    "dashes among numbers": csv(CLEAN.assign(spend=CLEAN.spend.astype(object).fillna("-"))),
    **{
        f"dates {form}": csv(date_format=form)
        for form in (
            *("%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%d %B %Y"),
            *("%b %-d, %Y", "%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%SZ"),
            "%m/%d/%Y 12:00 AM",
        )
    },
}
SAVERS = {
    **{name: lambda path, t=t: path.write_bytes(t.encode()) for name, t in TEXTS.items()},
    **{
        codec: lambda path, codec=codec: path.write_bytes(csv().encode(codec))
        for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
    },
    "excel": excel,
    "excel with a title": lambda path: excel(path, startrow=3, startcol=1),
    "json lines": lambda path: CLEAN.to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=4
    ),
    "json lines without nulls": lambda path: path.write_text(
        "\n".join(
            row.dropna().to_json(date_format="iso", double_precision=4)
            for _, row in CLEAN.iterrows()
        )
    ),
    "json list": lambda path: CLEAN.to_json(
        path, orient="records", date_format="iso", indent=1, double_precision=4
    ),
    "feather": CLEAN.to_feather,
    "parquet": CLEAN.astype({"city": "category"}).to_parquet,
    "parquet folder": lambda path: parts(path, lambda rows, to: rows.to_parquet(f"{to}.parquet")),
    "zstd": lambda path: path.write_bytes(pa.compress(csv().encode(), "zstd", asbytes=True)),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    (folder / "t.csv").write_text(csv())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COORD_HOME", str(folder))
        study = tuned(folder, {"train": folder / "t.csv", "label": "y"}, params={"min_data": 2})
    study.expected = study.model().predict_proba(folder / "t.csv")
    return study


def assert_same(found, clean):
    assert found.encoding.model_copy(update={"meanings": {}}) == clean.data.encoding
    for ours, theirs in (
        (found.train, clean.data.train),
        (found.valid["valid"], clean.data.valid["valid"]),
    ):
        np.testing.assert_array_equal(ours.x, theirs.x)
        np.testing.assert_array_equal(ours.y, theirs.y)


def test_clean_file_holds_the_frames_values(clean):
    kinds = {column.title: column.cells for column in clean.data.encoding.features}
    assert [kinds[name] for name in ("price", "code", "day", "member")] == [
        "number",
        "text",
        "date",
        "boolean",
    ]
    assert_same(load(CLEAN), clean)
    assert len(np.unique(clean.expected)) > 100


@pytest.mark.parametrize("form", SAVERS)
def test_form_trains_and_predicts_as_the_clean_file(tmp_path, clean, form):
    SAVERS[form](path := tmp_path / ("t.xlsx" if "excel" in form else "t"))
    assert_same(load(path), clean)
    if form in ("accounts", "euros", "percents"):
        with pytest.raises(InputError, match='column "price" holds .*, and train'):
            clean.model().predict(path)
        return
    predicted = clean.model().predict_proba(path)
    if form == "rows of separators":  # The one among the others gets a prediction.
        predicted = np.delete(predicted, 8, axis=0)
    np.testing.assert_array_equal(predicted, clean.expected)


@pytest.mark.parametrize(
    "form", ["title", "decimal commas", "dates %d/%m/%Y", "padded quotes", "cr"]
)
def test_form_reads_the_same_in_many_pieces(tmp_path, clean, form, monkeypatch):
    monkeypatch.setattr(text, "PIECE", 700)
    SAVERS[form](tmp_path / "t")
    assert_same(load(tmp_path / "t"), clean)
    assert len(list(clean.model().predict_batches(tmp_path / "t"))) > 5
    np.testing.assert_array_equal(clean.model().predict_proba(tmp_path / "t"), clean.expected)


def test_globs_urls_and_pipes_read_as_the_clean_file(tmp_path, clean):
    parts(tmp_path / "p", lambda rows, to: rows.to_parquet(f"{to}.parquet"))
    parts(tmp_path / "c", lambda rows, to: rows.to_csv(f"{to}.csv", index=False))
    fsspec.filesystem("memory").put(str(tmp_path / "p"), "/far", recursive=True)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[csv()], daemon=True).start()
    for source in (
        tmp_path / "p/*.parquet",
        tmp_path / "c/part-*",
        "memory://far",
        "memory://far/p*",
        pipe,
    ):
        assert_same(load(source), clean)
    CLEAN.drop(columns="age").to_csv(tmp_path / "c/part-99.csv", index=False)
    with pytest.raises(InputError, match=r'part-99.csv and .* differ in the columns "age"'):
        load(tmp_path / "c/part-*")


def test_partitioned_folder_gives_its_keys_as_columns(tmp_path):
    CLEAN.to_parquet(tmp_path / "t", partition_cols=["code"])
    table = tables.read(tmp_path / "t").to_pandas().sort_values("price")
    assert table.code.tolist() == CLEAN.sort_values("price").code.tolist()


def test_file_without_a_header_needs_columns_and_predict_remembers_them(tmp_path, clean):
    (path := tmp_path / "t.csv").write_text(csv(header=False))
    with pytest.raises(InputError, match="seems to have no header.*8 columns in data.columns"):
        load(path)
    with pytest.raises(InputError, match="has 8 columns, and data.columns names 7"):
        load(path, columns=list(CLEAN)[1:])
    data = {"train": path, "label": "y", "columns": list(CLEAN)}
    model = tuned(tmp_path, data, params={"min_data": 2}).model()
    for saved in (
        csv(header=False),
        csv(CLEAN.drop(columns="y"), header=False),
        csv(CLEAN.iloc[:, ::-1]),
    ):
        path.write_text(saved)
        np.testing.assert_array_equal(model.predict_proba(path), clean.expected)


@pytest.mark.parametrize(
    "names", [["2021", "2022", "2023"], ["0", "1", "2"], ["400.5", "401.5", "402"]]
)
def test_columns_named_by_rising_numbers_are_a_header(tmp_path, names):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=names).assign(
        y=["a", "b"] * 15
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert tables.read(tmp_path / "t.csv").column_names == [*names, "y"]


@pytest.mark.parametrize(
    ("cells", "key", "options"),
    [
        (["01/02/1970", "03/02/1970"], "dates", {"day-first": [31, 33], "month-first": [1, 60]}),
        (["1,234", "12,500"], "decimal", {",": [1.234, 12.5], ".": [1234, 12500]}),
        (["1.234", "987"], "decimal", {",": [1234, 987], ".": [1.234, 987]}),
    ],
)
def test_ambiguous_column_names_the_key_that_settles_it(tmp_path, cells, key, options):
    (path := tmp_path / "t.csv").write_text(f"a;y\n{cells[0]};u\n{cells[1]};v\n")
    with pytest.raises(InputError, match=rf'column "a": "{cells[0]}" may .*Set data.{key} to'):
        load(path, valid=path)
    for option, expected in options.items():
        data = load(path, valid=path, **{key: option})
        assert data.train.x[:, 0].tolist() == data.valid["valid"].x[:, 0].tolist() == expected


def test_ambiguous_rows_to_predict_follow_train_or_a_key(tmp_path, clean):
    early = CLEAN.day.dt.day <= 12
    (new := tmp_path / "new.csv").write_text(csv(CLEAN[early], date_format="%d/%m/%Y"))
    assert "Set data.dates" in call("predict", clean.folder, new).stderr
    assert not call(
        "predict", clean.folder, new, "data.dates=day-first", "--out", tmp_path / "o.parquet"
    ).returncode
    assert (
        pd.read_parquet(tmp_path / "o.parquet").proba_yes.tolist()
        == clean.expected[early, 1].tolist()
    )
    SAVERS["dates %d/%m/%Y"](tmp_path / "t")
    model = tuned(tmp_path, {"train": tmp_path / "t", "label": "y"}, params={"min_data": 2}).model()
    np.testing.assert_array_equal(model.predict_proba(new), clean.expected[early])


def test_workbook_of_several_sheets_needs_one_named(tmp_path, clean):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        CLEAN[:3].to_excel(book, sheet_name="notes")
        CLEAN.to_excel(book, sheet_name="rows", index=False)
    with pytest.raises(InputError, match='sheets "notes", "rows". Name one in data.sheet'):
        load(path)
    assert_same(load(path, sheet="rows"), clean)


def test_other_encoding_is_said_and_can_be_named(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("город,y\nТверь,1\nОмск,2\n".encode("cp1251"))  # noqa: RUF001
    assert "read as Windows-1252" in load(path, valid=path).notes[0]
    assert load(path, valid=path, encoding="cp1251").encoding.features[0].name == "город"


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_reads_as_its_matrix_and_predicts_without_its_last_feature(tmp_path, zero_based):
    rng = np.random.default_rng(0)
    x = rng.integers(1, 9, (200, 5)) * (rng.random((200, 5)) < 0.6)
    y = np.where(x[:, 0] + x[:, 4] > 5, 1, -1)
    with gzip.open(path := tmp_path / "t.gz", "wb") as file:
        dump_svmlight_file(x, y, file, zero_based=zero_based, comment="made up")
    study = tuned(tmp_path, {"train": path, "valid": path, "split": "random"})
    np.testing.assert_array_equal(study.data.train.x, x)
    x[:, 4] = 0
    dump_svmlight_file(x, y, str(tmp_path / "new"), zero_based=zero_based)
    np.testing.assert_array_equal(
        study.model().predict_proba(tmp_path / "new")[:, 1], study.model().raw(x)
    )
    assert set(study.model().predict(path)) == {-1, 1}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"a,b,y\n1,2,u\n3,4,v\n5,u\n6,7,v\n", "line 4, has 2 cells, and the table has 3"),
        (b'a,y\n1,u\n2,"v\n3,u\n4,v\n', "line 3, opens a quote that never closes"),
        (b"a,a,y\n1,2,u\n", 'more than one column named "a"'),
        (b'{"a": 1, "y": 2}\n{"a": \n', "line 2, is no JSON object"),
        (b"a,y\n\x81,1\n", "line 2, is not utf-8 or cp1252 text"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(9, 99)), "is not a table"),
        (b" \n\n", "is empty"),
    ],
)
def test_broken_file_is_refused_by_its_line(tmp_path, content, expected):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"data.train: .*t.csv.*{expected}"):
        load(tmp_path / "t.csv")


def test_openml_set_brings_its_label(monkeypatch):
    def fetch(data_id, **_):
        return type("Bunch", (), {"frame": CLEAN.iloc[:data_id], "target_names": ["y"]})

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch)
    data = resolve({"data": {"train": "openml:100"}}).dataset
    assert (data.encoding.label.name, len(data.train.y)) == ("y", 100)


words = st.text(st.characters(codec="utf-8", categories=["L", "P", "S"]), max_size=4)
rows = st.tuples(
    words, st.integers(-(10**9), 10**9), st.dates(dt.date(1970, 1, 1), dt.date(2060, 1, 1))
)


@given(
    st.lists(rows, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from(["{:.2f}".format, "{:,.2f}".format, swapped]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d %b %Y"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([64, 1 << 20]),
)
def test_any_table_survives_any_dialect(tmp_path, rows, sep, spell, form, ending, codec, piece):
    rows = [("", 150, dt.date(2001, 1, 31)), *rows]  # This row leaves no spelling in doubt.
    expected = [(f'a{sep}"{word}\nz', cents / 100, day) for word, cents, day in rows]
    cells = [(word, spell(number), day.strftime(form)) for word, number, day in expected]
    frame = pd.DataFrame(cells, columns=["word", "number", "day"])
    frame.to_csv(
        path := tmp_path / "t", index=False, sep=sep, lineterminator=ending, encoding=codec
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "PIECE", piece)
        whole = tables.read(path, request=Request(typed=True))
        streamed = pa.concat_tables(tables.stream(path, Request(typed=True)))
    assert whole.to_pylist() == streamed.to_pylist()
    assert [(r["word"], r["number"], r["day"].date()) for r in whole.to_pylist()] == expected


@given(
    st.text("ay10,;.:/\"'\n\r -{}[]e%\t", max_size=60), st.sampled_from(["", "a,y\n", "y;a\n1;"])
)
def test_any_text_is_read_or_explained(tmp_path, content, start):
    (tmp_path / "t.csv").write_bytes((start + content).encode())
    try:
        assert len(load(tmp_path / "t.csv").train.y)
    except InputError as error:
        assert "data." in str(error) and "Save it again" not in str(error)


CELLS = st.text("ay,;:/\"'\n -{}[]%\t", max_size=8).map(lambda cell: f"a{cell}z")


@given(st.lists(CELLS, min_size=2, max_size=12), st.sampled_from(",;\t"), st.integers(40, 200))
def test_any_quoted_text_comes_back_wherever_a_piece_ends(tmp_path, cells, sep, piece):
    frame = pd.DataFrame({"n": range(len(cells)), "text": cells})
    frame.to_csv(path := tmp_path / "t.csv", sep=sep, index=False, quoting=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "PIECE", piece)
        table = tables.read(path, request=Request(typed=True))
    assert table.to_pydict() == frame.to_dict("list")


@pytest.mark.parametrize("codec", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_one_late_letter_decides_the_encoding(tmp_path, monkeypatch, codec):
    monkeypatch.setattr(text, "PIECE", 700)
    (tmp_path / "t.csv").write_bytes(("a,y\n" + "Oslo,1\n" * 2000 + "Köln €,2\n").encode(codec))
    assert tables.read(tmp_path / "t.csv")["a"][-1].as_py() == "Köln €"


@pytest.mark.parametrize(
    ("last", "expected"), [("1,2,3\n", "has 3 cells"), ('1,"', "opens a quote"), ('1,"v', "opens")]
)
def test_bad_line_is_counted_across_pieces_and_quoted_line_ends(
    tmp_path, monkeypatch, last, expected
):
    monkeypatch.setattr(text, "PIECE", 100)
    (tmp_path / "t.csv").write_text("a,y\n" + '1,"u\nv"\n2,w\n' * 100 + last)
    with pytest.raises(InputError, match=f"line 302, {expected}"):
        tables.read(tmp_path / "t.csv")


def test_unnamed_column_is_not_taken_for_a_label_that_is_not_named_yet(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(",y\n10%,1\n20%,0\n")
    assert tables.read(path, request=Request(typed=True))[""].to_pylist() == [0.1, 0.2]
