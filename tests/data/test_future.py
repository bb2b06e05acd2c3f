"""The split imitates the future: copies, subjects and time are found by measuring."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from coord import InputError
from coord.blending import expectation
from coord.client import resolve
from coord.data import copies
from coord.schema.recipes import Wanted
from coord.storage import Matrix
from coord.training import halves
from coord.training.generation import Generator
from tests.support.business import amounts, dated, loaded, loaded_on_the_pool, orders, plain

brief = settings(settings.get_profile("brief"))
seeds = st.integers(0, 10**6)
NUMBERS = np.arange(100)


def folds_by(data, column=0):
    """How many folds hold each value of that feature."""
    return pd.Series(data.train.fold).groupby(data.train.x[:, column]).nunique()


@brief
@given(seeds, st.floats(0.1, 2))
def test_copies_share_a_fold_though_each_has_its_own_row_number(seed, share):
    once = plain(300, seed).assign(u=np.random.default_rng(seed).normal(size=300))
    table = pd.concat([once, once.sample(frac=share, replace=True, random_state=seed)])
    assert folds_by(loaded(table.assign(id=range(len(table))))).max() == 1
    assert folds_by(loaded(table, split="random")).max() > 1


def test_rows_that_are_alike_by_chance_are_split_and_scored_as_any_others():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 5, (2000, 3)), columns=list("uvw"))
    table["y"] = (table.sum(axis=1) > 6).astype(int)
    data = loaded(table[:1500], test=table[1500:])
    assert data.split == "8 folds of train, stratified by class"
    assert len(data.test.y) == 500


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 15)), min_size=1, max_size=18))
def test_groups_and_copies_are_joined_into_just_their_connected_sets(pairs):
    prints, groups = np.array(pairs).T
    joined = copies.grouped(prints.astype(np.uint64), groups)
    touch = (prints[:, None] == prints) | (groups[:, None] == groups)
    connected = sparse.csgraph.connected_components(touch)[1]
    assert ((joined[:, None] == joined) == (connected[:, None] == connected)).all()


@pytest.mark.parametrize(
    ("name", "values", "keys"),
    [
        ("customer_id", NUMBERS * 977, {}),
        ("PatientNo", NUMBERS + 5000, {"drop": ["PatientNo"]}),
        ("userid", [f"u{n}" for n in NUMBERS], {}),
        ("kunde", [f"K-{n:05}" for n in NUMBERS], {}),
        ("contact", [f"{n}@example.org" for n in NUMBERS], {}),
        ("c7", [f"n{n}" for n in NUMBERS], {"drop": ["c7"]}),
    ],
)
def test_rows_of_one_subject_share_a_fold_and_its_name_is_no_feature(name, values, keys):
    table = orders(values).rename(columns={"who": name})
    table["u"] = table.index  # Kept, to tell the rows apart.
    data = loaded(table, keep=["u"], **keys)
    fold = pd.Series(data.train.fold, data.train.x[:, 0].astype(int))
    assert fold.groupby(table[name]).nunique().max() == 1
    assert data.encoding.titles == list("uvwx")
    assert data.chosen["group"] == name


def test_subjects_are_found_by_their_attributes_when_no_column_names_them():
    table = orders(NUMBERS)
    height, weight, age = np.random.default_rng(5).normal(size=(3, 100))[:, table.pop("who")]
    data = loaded(table.assign(u=height, v=weight, w=age))
    assert folds_by(data).max() == 1
    assert data.encoding.titles == list("uvwx")


def test_subject_without_a_name_is_a_group_of_its_own():
    table = orders([f"u{n}" for n in NUMBERS]).rename(columns={"who": "user_id"})
    table.loc[:199, "user_id"] = None
    data = loaded(table)
    assert data.apart == "groups" and np.bincount(data.train.fold.astype(int)).max() < 100


@pytest.mark.parametrize("name", ["city", "product_type_id", "c7"])
def test_category_with_many_values_stays_a_feature(name):
    data = loaded(orders([f"n{n}" for n in NUMBERS]).rename(columns={"who": name}))
    assert name in data.encoding.titles and data.apart is None


@brief
@given(seeds)
def test_neither_an_idle_identifier_nor_an_idle_date_changes_the_split(seed):
    table = dated(0, 600, seed).assign(customer_id=orders(NUMBERS, seed).who)
    assert loaded(table).split == "8 folds of train, at random"


@pytest.mark.parametrize("spelling", ["date", "parts", "seconds", "dropped"])
def test_later_rows_validate_where_the_level_drifts(spelling):
    table, keys = dated(0.3), {}
    table["u"] = table.date.rank()  # Kept, to tell the days apart.
    date, time = table.pop("date").dt, "date"
    if spelling == "parts":
        table, time = table.assign(year=date.year, month=date.month, day=date.day), None
    elif spelling == "seconds":
        table, time = table.assign(ts=date.as_unit("s").astype("int64") + 1), "ts"
    else:
        table["date"] = date.strftime("%Y-%m-%d")
        keys = {"drop": ["date"]} if spelling == "dropped" else {}
    data = loaded(table, **keys)
    times, fold = data.train.x[:, 0], data.train.fold
    assert data.ordered and data.chosen["time"] == (time or ["year", "month", "day"])
    for number in range(int(fold.max()) + 1):
        assert times[fold < number].max() < times[fold == number].min()
    assert not loaded(table, split="random", **keys).ordered


def test_later_rows_validate_where_only_a_columns_effect_drifts():
    table = dated(0, 3000)
    progress = table.date.rank(pct=True)
    assert loaded(table.assign(y=table.y + table.w * (3 - 6 * progress))).chosen["time"] == "date"


def test_date_of_birth_and_a_cars_year_do_not_order_the_rows():
    table = dated(0.3).rename(columns={"date": "date_of_birth"})
    table["year"] = 2000 + table.date_of_birth.dt.month
    assert loaded(table).apart is None


def test_shops_with_a_row_for_every_day_keep_their_id_and_are_split_by_time():
    shop, day = np.divmod(np.arange(1500), 50)
    table = amounts(1500).assign(
        shop_id=shop, date=pd.Timestamp("2024") + pd.to_timedelta(day, "D")
    )
    table["y"] += np.random.default_rng(1).normal(0, 3, 30)[shop]
    data = loaded(table)
    assert data.chosen == {"time": "date"} and "shop_id" in data.encoding.titles


def test_class_that_only_the_latest_rows_have_is_learnt_and_not_refused():
    table = dated(0.3)
    labels = np.where(table.y > table.y.median(), "high", "low")
    labels[table.date == table.date.max()] = "new"
    data = loaded(table.assign(y=labels))
    assert data.apart == "times" and set(data.train.y) == {0, 1, 2}


@pytest.mark.parametrize("kind", ["copies", "subjects", "time"])
def test_large_table_is_split_as_one_in_memory_is(tmp_path, kind):
    table = {
        "copies": pd.concat([plain(400)] * 2).sample(frac=1, random_state=0),
        "subjects": orders(NUMBERS).rename(columns={"who": "customer_id"}),
        "time": dated(0.3),
    }[kind]
    large, small = loaded_on_the_pool(table.assign(row=range(len(table))), tmp_path)
    assert (large.split, large.chosen, large.rows) == (small.split, small.chosen, small.rows)
    assert {"copies": "copies", "subjects": "customer_id", "time": "date"}[kind] in large.split
    assert set(large.validation.x[:, 0]) <= set(small.validation.x[:, 0])
    assert "row" not in large.encoding.titles


def bags_of_words(rows):
    x = sparse.random(rows, 3000, 0.004, "csr", random_state=0)
    return x, np.random.default_rng(0).integers(0, 2, rows)


def test_copies_in_a_sparse_table_are_on_one_side():
    x, y = bags_of_words(300)
    data = resolve({"data": {"train": (sparse.vstack([x, x]).tocsr(), np.tile(y, 2))}}).dataset
    trained, held = ({*np.asarray(r.x.sum(axis=1)).ravel()} for r in (data.train, data.validation))
    assert len(held) > 50 and not trained & held


@brief
@given(st.integers(1, 200), st.sampled_from(["valid", "test"]))
def test_only_the_rows_that_train_lacks_count(shared, key):
    table = plain(800)
    data = loaded(table[:600], **{key: table[600 - shared :]})
    rows = data.test if key == "test" else data.validation
    assert rows.x[:, 0].tolist() == table.u[600:].tolist()


def test_rows_of_train_do_not_count_in_a_large_or_a_sparse_test_set(tmp_path):
    table = plain(1200)
    large, _ = loaded_on_the_pool(table[:800], tmp_path, test=table[100:].iloc[::-1])
    assert large.parts.sizes["test"] == 400 and set(large.test.x[:, 0]) <= set(table.u[800:])
    x, y = bags_of_words(500)
    data = resolve({"data": {"train": (x[:400], y[:400]), "test": (x[300:], y[300:])}}).dataset
    assert data.test.y.tolist() == y[400:].tolist()


def test_set_that_is_all_in_train_is_refused_unless_new_rows_are_like_that():
    table = plain()
    with pytest.raises(InputError, match='100 of the 100 rows of data.valid.*data.split="random"'):
        loaded(table, valid=table[:100])
    assert len(loaded(table, valid=table[:100], split="random").validation.y) == 100


@pytest.mark.parametrize(("key", "counted"), [("group", 150), ("time", 160)])
def test_rows_of_a_known_group_or_an_earlier_time_do_not_count(key, counted):
    table = plain(800).assign(g=np.arange(800) // 10)
    train, valid = table[:650].iloc[::2], table[601:].iloc[::-1]
    valid = valid[(valid.index % 2 == 1) | (valid.index >= 640)].assign(u=lambda rows: rows.u + 1)
    assert len(loaded(train, valid=valid, **{key: "g"}).validation.y) == counted
    with pytest.raises(InputError, match='rows of data.test .*"g"'):
        loaded(train, test=table[:600].iloc[1::2], **{key: "g"})


def test_valid_that_shares_subjects_who_have_one_label_each_is_refused():
    table = plain(600).assign(patient=np.arange(600) % 100)
    table["y"] = table.y[:100].to_numpy()[table.patient]
    with pytest.raises(InputError, match='share their "patient" with train'):
        loaded(table[:500], valid=table[500:])


def test_no_choice_is_scored_on_a_subject_that_helped_to_make_it(tmp_path):
    table = orders(NUMBERS).rename(columns={"who": "customer_id"})
    table["u"] = table.customer_id + 0.5  # Kept, to tell the customers apart.
    large, small = loaded_on_the_pool(table, tmp_path, keep=["u"], group="customer_id")
    for rows in loaded(table, keep=["u"]).validation, small.validation, large.validation:
        first, second = (set(rows.x[half, 0]) for half in halves.split(rows))
        assert first and second and not first & second


def test_error_of_a_mean_counts_subjects_and_not_their_rows():
    tastes = np.random.default_rng(0).normal(size=400)
    rows = Matrix(np.empty((4000, 0)), np.tile(tastes, 10), cluster=np.tile(np.arange(400.0), 10))
    assert expectation.error(rows, lambda part: rows.y[part].mean()) == pytest.approx(0.05, rel=0.3)


@pytest.mark.parametrize(
    ("spelling", "first", "drop"),
    [
        ("%Y-%m", "2022-03-01", []),
        ("%b %Y", "2022-03-01", []),
        ("%G-W%V", "2022-02-26", []),
        ("%Y%m", 202203, []),
        ("%d.%m.%Y", "2022-03-01", ["period"]),
    ],
)
def test_periods_order_the_rows_however_they_are_written(tmp_path, spelling, first, drop):
    table = dated(0.3)
    table["period"] = table.pop("date").dt.strftime(spelling)
    table.to_csv(path := tmp_path / "t.csv", index=False)
    data = loaded(str(path), drop=drop)
    assert data.chosen["time"] == "period" and data.periods[0]["train_from"] == first
    assert all(column.categories is None for column in data.encoding.features)


def test_months_name_is_a_part_of_the_date():
    table = dated(0.3, 1500)
    date = table.pop("date").dt
    data = loaded(table.assign(year=date.year, month=date.month_name()))
    assert (data.periods[0]["train_from"], data.periods[-1]["valid_to"]) == ("2022-03", "2023-07")


def test_timeless_member_sees_the_calendar_and_not_the_date():
    resolved = resolve({"data": {"train": dated(0.3), "label": "y"}})
    data, rows = resolved.dataset, resolved.dataset.train
    split = rows.take(rows.fold < 0), rows.take(rows.fold == 0)
    generator = Generator(resolved.plan.training, split[0], split, {}, 1)
    expansion = generator.expand(Wanted(timeless=True, arithmetic=12, linear="start")).expansion
    later = rows.x.copy()
    later[:, data.encoding.titles.index("date")] += 364
    for ours, theirs in zip(
        expansion.apply(rows.x, None), expansion.apply(later, None), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
    assert data.encoding.titles.index("date (weekday)") in expansion.kept
    assert any(config.get("features.timeless") for config in resolved.plan.portfolio)
