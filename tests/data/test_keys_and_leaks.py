"""A key is no feature, and a column that gives the label away stops the study."""

import json
import uuid

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from coord import InputError
from coord.cli.commands import init
from coord.client import resolve
from tests.support.business import amounts, dated, loaded, loaded_on_the_pool, orders, plain

RNG = np.random.default_rng(0)
ROWS = np.arange(600)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", ROWS + 1.0),
        ("Unnamed: 0", RNG.permutation(1000)[:600]),
        ("order_no", RNG.choice(10**9, 600, replace=False)),
        ("token", [str(uuid.UUID(int=n * 10**30 + 7)) for n in range(600)]),
        ("contact", [f"{n % 300}@example.org" if n % 4 else None for n in ROWS]),
    ],
)
def test_key_is_left_out_unless_it_is_kept(name, values):
    table = plain().assign(**{name: values})
    assert loaded(table).encoding.titles == list("uvwx")
    assert loaded(table, split="random").chosen == {"drop": [name]}
    assert loaded(table, keep=[name]).encoding.titles == [*"uvwx", name]


def test_measurements_that_never_repeat_are_features():
    table = plain().assign(price=RNG.choice(10**6, 600, replace=False), day=ROWS)
    assert loaded(table).encoding.titles == [*"uvwx", "price", "day"]


CLASS_LEAKS = {
    "reason": lambda y: np.where(y, "price", None),
    "reason, for most": lambda y: np.where(y & (ROWS % 4 > 0), "moved", None),
    "date": lambda y: pd.Series(pd.date_range("2024", periods=600)).where(y > 0),
    "refund, for most": lambda y: y * (ROWS % 4 > 0) * (1 + ROWS / 7),
    "status, with slips": lambda y: np.where(y ^ (ROWS < 6), "gone", "here"),
    "days": lambda y: np.where(y, 1 + ROWS / 50, 14 + ROWS / 3),
}
AMOUNT_LEAKS = {
    "with tax": lambda y: 1.2 * y,
    "on another scale": lambda y: np.exp(-y),
    "estimate": lambda y: y + np.sin(ROWS) / 10,
}


@pytest.mark.parametrize("kind", [*CLASS_LEAKS, *AMOUNT_LEAKS])
def test_leak_stops_the_study_until_it_is_dropped_or_kept(kind):
    table = plain() if kind in CLASS_LEAKS else amounts()
    table["after"] = (CLASS_LEAKS | AMOUNT_LEAKS)[kind](table.y.to_numpy())
    fixes = r'"after" gives the label away.*data.drop=\["x", "after"\].*data.keep=\["after"\]'
    with pytest.raises(InputError, match=fixes):
        loaded(table, drop=["x"], split="random")
    assert "after" not in loaded(table, drop=["after"], split="random").encoding.titles
    assert "after" in loaded(table, keep=["after"]).encoding.titles


@settings(settings.get_profile("brief"))
@given(st.integers(0, 10**6), st.integers(50, 900), st.floats(0.02, 0.9))
def test_honest_columns_with_gaps_are_never_refused(seed, rows, gaps):
    table = plain(rows, seed)
    is_gap = np.random.default_rng(seed).random((rows, 4)) < gaps
    table[list("uvwx")] = table[list("uvwx")].mask(is_gap)
    assert loaded(table).encoding.titles == list("uvwx")


def test_label_that_is_a_formula_of_its_one_input_is_learnt():
    table = amounts().assign(y=lambda rows: 3 * rows.u + 1)
    assert 'The label follows "u", and no other column.' in " ".join(loaded(table).notes)


def test_leak_is_found_among_many_columns():
    table = pd.DataFrame(RNG.normal(size=(200, 1300))).add_prefix("x")
    table["y"] = table.x2 + table.x3
    with pytest.raises(InputError, match='column "x1234" gives'):
        loaded(table.assign(x1234=2 * table.y))


def test_leak_stops_a_large_table(tmp_path):
    with pytest.raises(InputError, match='"after" gives the label away'):
        loaded_on_the_pool(plain().assign(after=lambda rows: rows.y * 2), tmp_path)


def test_sparse_table_loses_its_row_number_and_stops_at_a_leak():
    table, words = plain(), sparse.random(600, 3000, 0.004, random_state=0)
    x = sparse.hstack([table[["u", "v"]].assign(row=ROWS + 1, after=table.y), words]).tocsr()
    data = {"train": (x, table.y.to_numpy())}
    with pytest.raises(InputError, match='column "3" gives the label away'):
        resolve({"data": data})
    kept = resolve({"data": data | {"drop": ["3"]}}).dataset.encoding.sparse.columns
    assert kept[:2] == [0, 1] and not {2, 3} & set(kept)


@pytest.mark.parametrize("name", ["breast_cancer", "diabetes", "digits", "iris", "wine"])
def test_toy_set_is_taken_as_it_is(name):
    data = resolve({"data": {"train": f"sklearn:{name}"}}).dataset
    assert not data.chosen and data.apart is None


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (orders(ROWS[:100]).rename(columns={"who": "client"}), {"group": "client"}),
        (dated(0.3), {"time": "date"}),
    ],
)
def test_init_writes_its_choices_and_they_give_the_same_rows(tmp_path, table, keys):
    table.assign(id=table.index).to_csv(path := tmp_path / "t.csv", index=False)
    arguments = [str(path), "--label", "y", "--out", str(tmp_path / "study.json")]
    assert CliRunner().invoke(init.command, arguments).exit_code == 0
    written = json.loads((tmp_path / "study.json").read_text())["data"]
    assert written.items() >= keys.items() and "id" in written["drop"]
    assert resolve(tmp_path / "study.json").dataset.plan() == loaded(str(path)).plan()
