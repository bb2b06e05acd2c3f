"""A large table gets the types, categories, split, warnings and refusals of a small one."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coord.client import resolve
from coord.data import splitting
from coord.data.large.sources import Source, Unsuited
from coord.errors import InputError
from coord.storage import StoreError, matrix, parts
from tests.support import samples
from tests.support.in_place import pool

ROWS, CELLS = 3000, 8000


def table(task="binary"):
    rng, frame = np.random.default_rng(5), samples.frame(task, ROWS, 0)
    frame.insert(0, "day", pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(ROWS) // 4, "D"))
    frame.insert(1, "shop", rng.integers(300, size=ROWS))
    frame.loc[ROWS - 9 :, "city"] = "Zagreb"  # Only the last piece has it.
    return frame


def saved(frame, folder, kind):
    if kind == "folder":
        for place, start in enumerate(range(0, len(frame), 700)):
            (part := folder / f"train/half={place // 3}").mkdir(parents=True, exist_ok=True)
            frame[start : start + 700].to_parquet(part / f"{place}.parquet", row_group_size=250)
        return str(folder / "train")
    if kind == "glob":
        for start in range(0, len(frame), 700):
            frame[start : start + 700].to_csv(folder / f"train-{start}.csv", index=False)
        return str(folder / "train-*.csv")
    options = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"} if kind == "csv.gz" else {}
    frame.to_csv(folder / f"train.{kind}", index=False, **options)
    return str(folder / f"train.{kind}")


def study(train, **data):
    return {"data": {"train": train, "label": "y", **data}, "final": {"ensemble": 1}}


def records(rows):
    cells = np.column_stack(list(replace(rows, cluster=None).arrays().values())).astype(float)
    return cells[np.lexsort(np.nan_to_num(cells, nan=-1e9).T)]


def assert_same(spec, folder):
    whole = resolve(spec)
    with pool(folder / "store", CELLS) as store:
        pieced = resolve(spec)
    small, large = whole.dataset, pieced.dataset
    assert large.parts.sampled < large.rows == len(small.train.y) and not small.parts
    assert large.encoding.without_fills() == small.encoding.without_fills()  # A sample's medians.
    for key in "task", "split", "gaps", "format", "periods":
        assert getattr(large, key) == getattr(small, key)
    assert [note for note in large.notes if "is scored on" not in note] == small.notes
    assert pieced.fingerprint == whole.fingerprint
    for name, rows in {"train": small.train, "valid": small.validation, "test": small.test}.items():
        if rows:
            batches = parts.Batches.of(store, large.parts.folder, [name], 1, large.train)
            np.testing.assert_array_equal(records(matrix.stacked(list(batches))), records(rows))
    assert not store.sizes(parts.key(large.parts.folder, "work"))
    return small


@pytest.mark.parametrize("kind", ["folder", "csv", "csv.gz", "glob"])
def test_every_row_is_encoded_and_split_as_in_memory(tmp_path, kind):
    task = "multiclass" if kind in ("folder", "csv.gz") else "regression"
    small = assert_same(study(saved(table(task), tmp_path, kind)), tmp_path)
    titles = [column.title for column in small.encoding.features]
    assert "day (weekday)" in titles and "Zagreb" in small.encoding.features[5].categories


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        {"group": "shop"},
        {"time": "day", "holdout": 0.1},
        {"weight": "age", "margin": "noise", "drop": ["member"]},
        {"categorical": ["shop"], "missing": {"age": [30]}, "positive": "no"},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_keys_of_the_study_mean_the_same(tmp_path, keys):
    assert_same(study(saved(table(), tmp_path, "csv"), **keys), tmp_path)


def test_warnings_are_the_same(tmp_path):
    frame = table()
    frame.loc[5:20, "y"], frame.loc[2000:2100, "city"] = None, "OSLO"
    frame.loc[1000:1020].to_csv(tmp_path / "valid.csv", index=False)
    test = frame[:900].assign(city="Atlantis")
    spec = study(saved(frame, tmp_path, "folder"), valid=str(tmp_path / "valid.csv"), test=test)
    spec["data"] |= {"drop": ["half"], "split": "random"}
    said = " ".join(assert_same(spec, tmp_path).notes)
    for words in "no label", "OSLO", "train lacks":
        assert words in said


def test_empty_column_after_a_last_separator_is_no_feature(tmp_path):
    small = assert_same(study(saved(table().assign(**{"": ""}), tmp_path, "csv")), tmp_path)
    assert "" not in small.encoding.titles


def test_column_that_is_plain_numbers_in_only_some_files_is_read_as_one(tmp_path):
    frame = table().assign(code=lambda rows: (rows.shop % 7).astype(str))
    frame.loc[2900:, "code"] = "007"
    small = assert_same(study(saved(frame, tmp_path, "glob")), tmp_path)
    assert small.encoding.features[7].categories == ["0", "007", *"123456"]


def spoilt(column, row, cell):
    def change(frame):
        frame[column] = frame[column].astype(object)
        frame.loc[row, column] = cell
        return frame

    return change


def with_totals(frame):
    frame = frame[["age", "shop", "y"]].assign(more=1, again=2, y=frame.y.abs())
    return pd.concat([frame, frame.sum().to_frame().T])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        (spoilt("noise", 2345, "n.a.?"), {}, "row 2346 holds"),
        (spoilt("y", 2345, "lots"), {}, "row 2346 holds"),
        (spoilt("y", 2345, "inf"), {}, "infinite"),
        (spoilt("age", 2345, -1), {"weight": "age"}, "go from -1"),
        (spoilt("shop", 2345, None), {"group": "shop"}, "their group"),
        (lambda frame: frame.assign(y="one"), {}, "is always"),
        (lambda frame: frame.assign(y=None), {}, "no row has a value"),
        (lambda frame: frame, {"drop": ["cyti"]}, "has no column"),
        (with_totals, {}, "totals"),
    ],
)
def test_refusal_is_the_same(tmp_path, change, keys, words):
    spec = study(saved(change(table("regression")), tmp_path, "csv"), **keys)
    with pytest.raises(InputError, match=words) as small:
        resolve(spec)
    with pool(tmp_path / "store", CELLS) as store, pytest.raises(InputError) as large:
        resolve(spec)
    assert str(large.value) == str(small.value) and not store.sizes("data")


@pytest.mark.slow
def test_study_that_needs_the_table_in_memory_says_so(tmp_path):
    spec = study(saved(table(), tmp_path, "csv"), folds=3)
    with pool(tmp_path / "store", CELLS):
        found = resolve(spec).dataset
    assert "data.folds" in found.notes[0] and found.plan() == resolve(spec).dataset.plan()


@pytest.mark.slow
@pytest.mark.parametrize("is_telling", [False, True])
def test_free_text_is_scored_without_a_rows_own_label(tmp_path, monkeypatch, is_telling):
    monkeypatch.setattr("coord.data.large.texts.MOST_ROWS", 1500)
    rng, frame = np.random.default_rng(0), table()[["age", "y"]]
    vocabulary = ["".join(rng.choice(list("abcdefghij"), 5)) for _ in range(600)]
    frame["note"] = [" ".join(rng.choice(vocabulary, 8)) for _ in range(ROWS)]
    if is_telling:
        frame["note"] += np.where((frame.y == frame.y[0]) & (rng.random(ROWS) < 0.7), " good", "")
    frame.loc[::50, "y"] = None
    with pool(tmp_path / "store", CELLS) as store:
        large = resolve(study(saved(frame, tmp_path, "folder"))).dataset
    score = large.encoding.titles.index("note (score 1)")
    for name in "train", "valid":
        batches = parts.Batches.of(store, large.parts.folder, [name], 1, large.train)
        rows = matrix.stacked(list(batches))
        correlation = abs(np.corrcoef(rows.x[:, score], rows.y)[0, 1])
        assert (0.3 < correlation < 0.7) if is_telling else (correlation < 0.1)


def test_table_that_fits_neither_way_gets_both_reasons(tmp_path, monkeypatch):
    spec = study(saved(table(), tmp_path, "csv"), folds=3)
    monkeypatch.setenv("COORD_MEMORY_GB", "0.01")
    both = "of memory, .* The pool cannot encode this table, because the study sets data.folds"
    with pool(tmp_path / "store", CELLS), pytest.raises(InputError, match=both):
        resolve(spec)


def test_table_that_workers_do_not_see_is_read_by_the_client(tmp_path):
    spec = study(path := saved(table(), tmp_path, "csv"))

    def elsewhere(function, pieces):
        os.rename(path, f"{path}.hidden")
        answers = list(map(function, pieces))
        os.rename(f"{path}.hidden", path)
        return answers

    with pool(tmp_path / "store", CELLS, elsewhere):
        found = resolve(spec).dataset
    assert "a worker does not find" in found.notes[0] and len(found.train.y) == 2400


@pytest.mark.slow
def test_phrases_that_repeat_only_across_pieces_are_categories(tmp_path):
    frame = table().assign(item=[f"one of the item{n % 500}" for n in range(ROWS)])
    small = assert_same(study(saved(frame, tmp_path, "csv")), tmp_path)
    assert len(small.encoding.features[7].categories) == 500


@pytest.mark.slow
def test_interrupted_job_does_no_piece_twice(tmp_path):
    spec, calls = study(saved(table(), tmp_path, "folder")), []

    def spread(function, pieces):
        for piece in pieces:
            if len(calls) == limit:
                raise KeyboardInterrupt
            calls.append((function.args[1], piece))
            yield function(piece)

    with pool(tmp_path / "store", CELLS, spread):
        for limit in 3, 12, 25:
            with pytest.raises(KeyboardInterrupt):
                resolve(spec)
            assert len(calls) == limit
        limit = None
        resumed = resolve(spec).plan
    with pool(tmp_path / "other", CELLS):
        assert len(set(calls)) == len(calls) and resumed == resolve(spec).plan


def test_damaged_part_is_noticed_and_encoded_again(tmp_path):
    spec = study(saved(table(), tmp_path, "csv"))
    with pool(tmp_path / "store", CELLS) as store:
        data = resolve(spec).dataset
        batches = parts.Batches.of(store, data.parts.folder, ["train"], 1, data.train)
        key, before = parts.key(data.parts.folder, batches.starts[0][0].name), batches.batch(0)
        store.write(key, store.read(key)[:-1] + b"!")
        with pytest.raises(StoreError, match="Submit the study again"):
            batches.batch(0)
        resolve(spec)
    assert batches.batch(0).digest() == before.digest()


@pytest.mark.slow
def test_start_of_every_part_is_a_sample_of_the_whole_table(tmp_path):
    frame = table("regression").sort_values("y")
    with pool(tmp_path / "store", CELLS) as store:
        data = resolve(study(saved(frame, tmp_path, "csv"))).dataset
    quarter = parts.Batches.of(store, data.parts.folder, ["train"], 0.25, data.train)
    y = matrix.stacked(list(quarter)).y
    assert 600 <= len(y) < 640 and abs(y.mean() - frame.y.mean()) < frame.y.std() / 10
    shares = [matrix.stacked(list(quarter.shared(rank, 7))).y for rank in range(7)]
    assert sorted(np.concatenate(shares)) == sorted(y)


def test_worker_reads_only_the_file_that_the_client_has_read(tmp_path):
    (path := tmp_path / "table.csv").write_text("a,b\n1,2\n")
    named = Source(name="table.csv", url=str(path), size=8)
    with pytest.raises(Unsuited, match="folder that all share"), named.opened():
        pass
    with named.stamped().opened() as file:
        assert file.read() == b"a,b\n1,2\n"


@settings(max_examples=15)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=80), st.integers(0, 9), st.integers(1, 9))
def test_split_in_pieces_takes_the_first_rows_of_each_shuffled_class(classes, seed, piece):
    classes, expected = np.array(classes), []
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    for rows in (shuffled[classes[shuffled] == one] for one in set(classes)):
        expected += list(rows[: min(len(rows) - 1, max(1, round(len(rows) * 0.2)))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "PIECE_ROWS", piece)
        assert set(np.flatnonzero(splitting.stratified(classes, seed))) == set(expected)
