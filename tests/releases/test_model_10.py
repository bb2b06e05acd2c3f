"""Model 10 and the first estimators' pickles, as they were stored. Never regenerate them."""

import json
import lzma
import pickle
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from sklearn import base

import coord
from coord.outputs.packages import as_wheel

FIXTURES = Path(__file__).parents[1] / "fixtures"


def unpickled(name):
    return pickle.loads(lzma.decompress((FIXTURES / f"estimators-1/{name}.pickle.xz").read_bytes()))


def test_list_of_members_with_a_link_predicts_as_it_did():
    folder = FIXTURES / "model-10"
    found = coord.load_model(folder).predict_table(folder / "table.csv").to_pandas()
    pd.testing.assert_frame_equal(found, pd.read_csv(folder / "predictions.csv"))


def test_zip_of_folds_in_an_early_model_file_becomes_its_members(tmp_path):
    stored, table = FIXTURES / "ensemble-2", FIXTURES / "format-1/table.csv"
    card = json.loads((stored / "model.json").read_text())
    del card["members"]
    (tmp_path / "model.json").write_text(json.dumps(card))
    files = sorted(stored.glob("member-*"))
    alone = []
    for file in files:
        shutil.copy(file, tmp_path / "model.ubj")
        alone.append(coord.load_model(tmp_path).predict_proba(table))
    with zipfile.ZipFile(tmp_path / "model.ubj", "w") as archive:
        for fold, file in enumerate(files):
            archive.write(file, f"fold-{fold}")
    model = coord.load_model(tmp_path)
    assert [member.weight for member in model.card.members] == [0.5, 0.5]
    assert model.predict_proba(table) == pytest.approx((alone[0] + alone[1]) / 2)


def test_early_classifier_predicts_clones_and_is_packaged_without_its_study(tmp_path):
    classifier = unpickled("single")
    rows = pd.read_csv(FIXTURES / "estimators-1/single.csv")
    assert classifier.predict_proba(rows)[:, 1] == pytest.approx(rows.score.to_numpy(), abs=1e-12)
    assert base.clone(classifier).class_weight is None
    wheel = classifier.study_.package("python", tmp_path)
    labels, _ = as_wheel.predict(wheel, rows)
    assert labels.tolist() == classifier.predict(rows).tolist()


def test_early_regressor_of_a_frame_with_numbers_for_names_goes_by_place():
    regressor = unpickled("folds")
    rows = pd.read_csv(FIXTURES / "estimators-1/folds.csv")
    expected = rows.pop("score").to_numpy()
    assert regressor.predict(rows.set_axis([0, 1], axis=1)) == pytest.approx(expected, abs=1e-12)
    assert regressor.feature_importances_.argmax() == 0
