"""A preprocessor gets new rows' categories as train spelt them."""

import numpy as np
import pandas as pd

from tests.support.studio import tuned


def test_real_booleans_reach_a_preprocessor_as_trains_text(tmp_path, monkeypatch):
    (tmp_path / "answers.py").write_text(
        "def is_true(frame):\n    return frame.assign(c=(frame.c == 'True') * 1.0)\n"
    )
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"c": rng.choice(["True", "False", "Unknown"], 200)})
    frame["y"] = 3 * (frame.c == "True") + rng.normal(size=200)
    model = tuned(
        tmp_path, {"train": frame, "label": "y", "preprocessor": "answers:is_true"}
    ).model()
    assert model.encode(pd.DataFrame({"c": [True, False]})).tolist() == [[1], [0]]
