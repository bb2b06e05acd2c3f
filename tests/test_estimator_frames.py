"""The estimators match a frame's columns by name, whatever the names' type."""

import numpy as np
import pandas as pd
import pytest

import coord
from coord.estimators import warmth

pytestmark = pytest.mark.stack


@pytest.fixture(autouse=True)
def stack(warm):
    yield
    warmth.release()


def test_names_of_any_type_are_matched_and_the_index_is_kept():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), rng.permutation(200), [2021, ("a", 1), "b"])
    y = np.where(frame[2021] > 0, rng.choice(["yes", "yes", "YES"], 200), "no")
    keys = {"split": "random", "keep": [2021]}
    model = coord.Classifier(None, trials=1, final={"ensemble": 1}, data=keys).fit(frame, y)
    assert model.classes_.tolist() == ["no", "yes"]
    expected, reordered = model.predict_proba(frame), frame.iloc[:, ::-1]
    assert ((expected[:, 1] > 0.5) == (frame[2021] > 0)).mean() > 0.9
    for same in reordered, frame.to_numpy():
        np.testing.assert_array_equal(model.predict_proba(same), expected)
    np.testing.assert_array_equal(model.model_.predict_proba(reordered), expected)
    assert model.explain(reordered).index.equals(frame.index)
    with pytest.raises(ValueError, match='lacks "2021"'):
        model.predict(frame.rename(columns={2021: 2024}))
