"""A blend's model, journal and predictions, as they were stored. Never regenerate them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coord
from coord.features import expansion
from coord.state import history
from coord.storage import prediction_files

FIXTURE = Path(__file__).parents[1] / "fixtures/blend-4"


def test_model_with_generated_features_predicts_as_it_did():
    found = coord.load_model(FIXTURE).predict(FIXTURE / "table.csv")
    assert found == pytest.approx(pd.read_csv(FIXTURE / "predictions.csv").prediction.to_numpy())


def test_journal_replays_to_its_blend():
    state, _ = history.load((FIXTURE / history.FILE).read_bytes())
    assert [(member.trial, member.weight) for member in state.model.members] == [(9, 1)]
    assert state.model.folds == pytest.approx([0.7322, 0.5887], abs=1e-4)


def test_members_predictions_cover_its_fold():
    arrays = prediction_files.read_arrays(
        (FIXTURE / "9-fold0.model.npz").read_bytes(), "held", "unbiased"
    )
    assert [array.shape for array in arrays] == [(120,), (120,)]


def test_network_gives_the_scores_that_it_did():
    stored = np.load(FIXTURE.with_name("features-2") / "scores.npz")
    loaded = expansion.load((FIXTURE.with_name("features-2") / "features.npz").read_bytes())
    assert loaded.apply(stored["x"], None)[1] == pytest.approx(stored["scores"])
