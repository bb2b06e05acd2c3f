from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

from coord.boosters import folds
from coord.client import resolve
from coord.features import arithmetic, expansion, linear, lookups
from coord.portable.features.arithmetic import apply
from coord.schema.recipes import Wanted
from coord.storage import Matrix
from coord.training.generation import Generator
from tests.support import samples


def test_target_mean_comes_from_the_other_folds_and_a_new_group_gets_the_tables():
    x = np.array([[0.0], [0.0], [0.0], [1.0], [np.nan], [np.nan]])
    rows, inner = Matrix(x, np.array([0.0, 6, 12, 18, 0, 0])), np.array([0, 1, 1, 0, 0, 1])
    known = lookups.levels(x, {0})
    lookup, own = lookups.fit((0,), rows, lookups.Codes(known, x), rows.y[:, None], inner)
    # The table's mean is 6, and counts as five rows.
    assert own[:4] == pytest.approx(np.array([[48 / 7, 3], [30 / 6, 3], [30 / 6, 3], [6, 1]]))
    new = np.array([[1.0], [7.0], [np.nan]])
    found = lookup.apply(lookups.Codes(known, new))
    assert found == pytest.approx(np.array([[48 / 6, 1], [6, 0], [30 / 7, 2]]))


def test_formula_that_is_undefined_is_missing():
    found = apply(arithmetic.of_pairs([0, 1]), np.array([[6.0, 3.0], [1.0, 0.0]]))
    np.testing.assert_array_equal(found, [[9, 3, 18, 2], [1, 1, 0, np.nan]])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_linear_model_is_scikit_learns_and_stays_within_trains_range(classes):
    rng = np.random.default_rng(0)
    x, weight = rng.integers(5, size=(600, 3)).astype(float), rng.uniform(0.5, 1.5, 600)
    y = x @ [1, -1, 0.3] + rng.normal(size=600) * 2
    y = np.digitize(y, [0, 2][: classes - 1]).astype(float) if classes else y
    model = linear.regression(Matrix(x, y, weight), [], classes)
    scaled = (x - x.mean(axis=0)) / x.std(axis=0)
    theirs = LogisticRegression(C=1 / linear.PENALTY) if classes else Ridge(linear.PENALTY)
    theirs.fit(scaled, y, weight / weight.mean())
    scores = theirs.decision_function(scaled) if classes else theirs.predict(scaled)
    ours = model.apply(x)
    ours = ours - ours.mean(axis=1, keepdims=True) if classes == 3 else ours
    assert ours == pytest.approx(scores, abs=0.01)
    assert model.apply(np.array([[1e30, -1e30, 2]])) == pytest.approx(
        model.apply(np.array([[4, 0, 2]]))
    )


def generated(frame, wanted):
    resolved = resolve({"data": {"train": frame, "label": "y"}})
    rows, training = resolved.dataset.train, resolved.plan.training
    return rows, training, Generator(training, rows, (rows, rows), {}, 1).expand(wanted)


def test_pilot_finds_the_ratio_that_the_label_is_made_of():
    frame = samples.frame("regression", 2000, 0).assign(
        size=np.random.default_rng(1).uniform(1, 9, 2000)
    )
    *_, found = generated(frame.assign(y=frame.age / frame["size"]), Wanted(arithmetic=1))
    [(operation, *columns)] = found.expansion.formulas.tolist()
    assert (arithmetic.OPERATIONS[operation], sorted(columns)) == (np.divide, [0, 5])


def test_chains_find_a_sum_of_four_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 6)), columns=list("abcdef"))
    total = frame.a + frame.c + frame.d + frame.f
    rows, _, found = generated(frame.assign(y=total), Wanted(arithmetic=12, chains=12))
    [place, *_] = np.flatnonzero(np.isclose(found.rows.x, rows.y[:, None]).all(axis=0))
    assert found.expansion.sources()[place].columns.tolist() == [0, 2, 3, 5]


def test_number_is_grouped_by_its_bin_and_a_gap_by_itself():
    x = np.array([[0.0], [1], [1], [5], [np.nan]])
    codes = lookups.Codes({~0: lookups.edges(x[:, 0])}, np.r_[x, [[-np.inf], [2.9], [3.1]]])
    assert codes.keys([~0]).tolist() == [0, 1, 1, 2, 3, 0, 1, 2]


def test_labels_of_a_fold_change_its_own_features_only_through_the_tables_mean():
    wanted = Wanted(means=True, subsets=8)
    rows, training, before = generated(samples.frame("regression", 800, 0), wanted)
    y, is_held = rows.y.copy(), rows.fold == 0
    y[is_held] = y[is_held][::-1]
    rankings = {"columns": list(range(5))}
    before, after = (
        Generator(training, one, (one, one), rankings, 1).expand(wanted)
        for one in (rows, replace(rows, y=y))
    )
    np.testing.assert_allclose(after.rows.x[is_held], before.rows.x[is_held], rtol=1e-6)
    assert not np.allclose(after.rows.x[~is_held], before.rows.x[~is_held], equal_nan=True)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("start", [{"linear": "start"}, {"network": True}])
def test_file_gives_the_same_columns_and_each_names_its_sources(task, start):
    wanted = Wanted(arithmetic=3, chains=2, means=True, crosses=2, subsets=4, **start)
    rows, _, found = generated(samples.frame(task, 600, 0), wanted)
    loaded = expansion.load(found.expansion.save())
    for ours, theirs in zip(
        loaded.apply(rows.x, None), found.expansion.apply(rows.x, None), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
    one_by_one = [loaded.columns(row[None]) for row in rows.x[:40]]
    np.testing.assert_array_equal(np.concatenate(one_by_one), loaded.columns(rows.x[:40]))
    assert len(loaded.sources()) == found.rows.x.shape[1] > 10


def panel(days, shops=20):
    """Every shop has a row on every day, so all shops have the same count."""
    rng = np.random.default_rng(0)
    day, shop = np.divmod(np.arange(days * shops), shops)
    y = 10 * 1.3**shop + day + rng.normal(size=len(day))
    return pd.DataFrame({"day": day, "shop": [f"s{at}" for at in shop], "y": y})


def split_features(frame, wanted, **data):
    resolved = resolve({"data": {"train": frame, "label": "y", **data}})
    dataset = resolved.dataset
    split = dataset.train, dataset.validation
    if dataset.train.fold is not None:
        last = dataset.train.fold.max()
        split = folds.parts(*split, dataset.ordered)[int(last)]
    found = Generator(resolved.plan.training, split[0], split, {}, 1).expand(wanted)
    names = [column.name for column in dataset.encoding.features]
    return [{names[at] for at in one.columns} for one in found.expansion.lookups]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 40), st.integers(2, 6))
def test_training_row_has_the_count_that_it_would_get_as_a_new_row(seed, levels, inner_folds):
    rng = np.random.default_rng(seed)
    x = rng.integers(levels, size=(200, 1)).astype(float)
    rows = Matrix(x, rng.normal(size=200), rng.uniform(0.1, 5, 200))
    codes = lookups.Codes(lookups.levels(x, {0}), x)
    inner = rng.integers(inner_folds, size=200)
    lookup, own = lookups.fit((0,), rows, codes, rows.y[:, None], inner)
    counts = [np.count_nonzero(x == value) for value in x[:, 0]]
    assert own[:, 1].tolist() == lookup.apply(codes)[:, 1].tolist() == counts


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.integers(2, 5000), st.integers(10, 300))
def test_groups_recur_under_any_random_split(seed, levels, held):
    keys = np.random.default_rng(seed).zipf(1.2, 8 * held) % levels
    assert lookups.recurs(keys[held:], keys[:held])


def test_no_mean_is_made_of_days_that_later_rows_do_not_have():
    wanted = Wanted(means=True, crosses=6)
    assert split_features(panel(100), wanted, time="day") == [{"shop"}]
    assert {"day"} in split_features(panel(100), wanted, split="random")


def test_no_mean_is_made_of_a_cross_that_names_the_group():
    rng = np.random.default_rng(0)
    ward, bed = np.divmod(np.repeat(np.arange(225), 8), 15)
    frame = pd.DataFrame({"ward": ward, "bed": bed, "patient": 15 * ward + bed})
    frame["y"] = ward + bed + 5 * rng.normal(size=225)[frame.patient]
    found = split_features(frame, Wanted(means=True, crosses=6), group="patient", folds=3)
    assert sorted(map(sorted, found)) == [["bed"], ["ward"]]


def test_file_lists_no_number_that_only_its_own_row_has():
    frame = samples.frame("regression", 1000, 0).assign(account=0.0)
    frame.loc[:79, "account"] = np.random.default_rng(0).uniform(1e4, 1e5, 80).round(2)
    frame["y"] += frame.account
    frame["other_account"] = np.random.default_rng(1).uniform(1e4, 1e5, 1000).round(2)
    *_, found = generated(frame, Wanted(means=True, crosses=6, subsets=30))
    listed = np.concatenate(list(found.expansion.levels.values()))
    assert len(listed) and not np.isin([*frame.account[:80], *frame.other_account], listed).any()
