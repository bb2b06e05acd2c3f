"""Free text keeps held-out labels from a fold's model, and names from its vocabulary."""

import runpy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from coord.boosters import folds
from coord.client import resolve
from coord.data import stacking, vocabulary
from coord.storage import matrices
from tests.support.stored_rows import as_parquet
from tests.support.studio import tuned


def notes(rows):
    rng = np.random.default_rng(0)
    filler = [f"w{letter}{other}" for letter in "abcdefgh" for other in "abcdefgh"]
    y = rng.normal(size=rows)
    mood = np.where(y + rng.normal(size=rows) > 0, "glad", "sad")
    texts = [" ".join(["Note", *rng.choice(filler, 6), word]) for word in mood]
    return pd.DataFrame({"size": rng.normal(size=rows), "note": texts, "y": y})


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([2, 3, 4, 8, 11]), st.booleans(), st.booleans())
def test_no_held_out_label_moves_a_score_that_its_fold_sees(seed, count, is_ordered, has_spare):
    rng = np.random.default_rng(seed)
    x, y = sparse.random(120, 30, 0.2, "csr", random_state=seed), rng.normal(size=120)
    fold = rng.permutation(120) % (count + has_spare) - has_spare
    held = rng.integers(count)
    parting = stacking.Parting(fold, is_ordered, np.arange(120))

    def seen(labels):
        scores = stacking.fit(x, labels, 0, parting)
        trained = scores.by_row if scores.by_fold is None else scores.by_fold[:, :, held]
        is_trained = fold < held if is_ordered else fold != held
        return np.vstack([trained[is_trained], scores.by_row[fold == held]])

    changed = np.where(fold == held, 100 * rng.normal(size=120), y)
    np.testing.assert_array_equal(seen(changed), seen(y))


def test_folds_rows_from_the_store_change_with_its_training_labels_alone():
    frame = notes(300).assign(part=np.arange(300) % 4)
    frame.loc[1:160:4, "note"] = None

    def trained(labels):
        data = {"train": frame.assign(y=labels), "label": "y", "fold": "part"}
        train = resolve({"data": data}).dataset.train
        stored = matrices.checked(pa.BufferReader(as_parquet(train)), train.digest())
        return folds.trained_on(stored, 0, False).x

    before = trained(frame.y)
    assert np.isnan(before[:, 1:]).sum(axis=0).tolist() == [40] * (before.shape[1] - 1)
    np.testing.assert_array_equal(trained(frame.y.where(frame.part != 0, -frame.y)), before)
    after = trained(frame.y.where(frame.part != 1, -frame.y))
    assert not np.allclose(after, before, equal_nan=True)


def test_script_trains_each_fold_on_its_own_scores(tmp_path):
    frame = notes(300)
    frame.loc[5, "note"] = None
    study = tuned(tmp_path, {"train": frame, "label": "y", "folds": 3})
    x, models = study.data.train.x, runpy.run_path(str(study.folder / "reproduce.py"))["models"]
    again = sum(weight * booster.predict(x) for weight, booster in models)
    assert again == pytest.approx(study.model().raw(x))


@pytest.mark.parametrize(
    ("secret", "rows", "group_rows"),
    [
        ("Ms Quenby", 2, 1),
        ("ticket 48213", 4, 1),
        ("@quenby", 3, 1),
        ("quenby@example.org", 30, 1),
        ("(555) 48213-77", 30, 1),
        ("Ms Quenby", 20, 10),
    ],
)
def test_vocabulary_has_no_name_address_or_number_of_a_few_rows(secret, rows, group_rows):
    cells = [f"Called Acme about {'sleet' if row < 2 else 'rain'}" for row in range(600)]
    cells[:rows] = [f"{cell} for {secret}" for cell in cells[:rows]]
    terms, counts = vocabulary.counted(cells, np.arange(600) // group_rows)
    assert not [term for term in terms if "quenby" in term or "48213" in term]
    assert counts[:, [terms.index("acme"), terms.index("sleet")]].sum(axis=0).tolist() == [[600, 2]]


def test_rare_word_is_not_kept_where_no_capital_marks_a_name():
    cells = ["called about rain"] * 50 + ["called quenby"] * 2
    terms, _ = vocabulary.counted(cells, np.arange(52))
    assert "rain" in terms and "quenby" not in terms
