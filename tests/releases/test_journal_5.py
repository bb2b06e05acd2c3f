"""A large and a sparse table's study, as they were stored. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

import coord
from coord.client.offline import FolderStudy
from coord.data import encoded_data
from coord.data.large.orders import Encode, Encoded
from coord.state import history
from coord.storage import Store, matrix, parts

FIXTURE = Path(__file__).parents[1] / "fixtures/journal-5"
STORE = Store(str(FIXTURE / "store"))


@pytest.mark.parametrize("name", ["large", "sparse"])
def test_journal_is_written_again_whole(name):
    study = FolderStudy(FIXTURE / name)
    written = history.dump(study.signature, study.history())
    assert history.load(written)[1] == study.history()
    assert study.info()["state"] == "finished"


def test_parts_hold_every_row():
    study = FolderStudy(FIXTURE / "large")
    plan = study.snapshot().plan.training.data
    folder = plan.parts.folder
    assert Encoded.read(STORE, folder).plan == plan
    assert Encode.read(STORE, folder).spec.data.label == "y"
    rows = matrix.stacked(list(parts.Batches.of(STORE, folder, ["train", "valid"], 1, None)))
    assert rows.x.shape == (300, 5) and rows.y.sum() == 144
    assert study.info()["rows"] == {"train": 240, "used": 240}


def test_sparse_model_predicts_as_it_did_and_its_rows_open():
    shares = coord.load_model(FIXTURE / "sparse").predict_proba(FIXTURE / "sparse/rows.svm")[:, 1]
    np.testing.assert_allclose(shares, [*[0.037453] * 5, 0.881479, *[0.037453] * 2], atol=1e-6)
    data = encoded_data.stored(FolderStudy(FIXTURE / "sparse").snapshot().plan.training, STORE)
    rows = data.train.joined(data.validation)
    assert (rows.x.shape, rows.x.nnz, rows.y.sum()) == ((120, 30), 1080, 27)
