"""A gap in a column that train had full stands for a typical value."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.support.cells import encoded, loaded
from tests.support.studio import REGRESSORS, tuned

N = np.arange(1, 61)


@pytest.mark.parametrize("booster", REGRESSORS)
def test_a_gap_where_train_had_none_gets_a_typical_rows_prediction(tmp_path, booster):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(20, 81, 300), "member": rng.random(300) < 0.8})
    frame["plan"] = np.where(rng.random(300) < 0.8, "basic", "gold")
    frame["y"] = frame.age + 30 * frame.member + 30 * (frame.plan == "gold") + rng.normal(size=300)
    model = tuned(tmp_path, {"train": frame, "label": "y"}, booster).model()
    assert model.predict(dict.fromkeys(frame)) == pytest.approx([50 + 30], abs=7)


def test_gaps_that_train_has_stay_gaps():
    data = loaded({"often": np.where(N % 4, N % 7, np.nan), "never": N % 3})
    np.testing.assert_array_equal(encoded(data, {"often": None, "never": None}), [[np.nan, 1]])


def test_a_nan_in_a_sparse_matrix_gets_its_columns_median():
    x = sparse.csr_matrix(np.column_stack([N % 3 + 40, N % 9 == 0]) * 1.0)
    data = loaded((x, np.sin(N)))
    assert data.encoding.sparse.fills == {0: 41}
    assert encoded(data, sparse.csr_matrix([[np.nan, 1]]))[0, 0].toarray().tolist() == [[41, 1]]


def test_a_gap_among_categories_gets_the_one_with_the_most_typical_labels():
    level = np.array([0, 0, 1, 2, 2])[N % 5]
    data = loaded({"c": np.array(["low", "mid", "top"])[level], "y": level + np.sin(N)})
    assert encoded(data, {"c": None}).tolist() == [[1]]
