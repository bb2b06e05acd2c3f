import json
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from coord.base import documents
from coord.cli import group
from coord.errors import InputError
from coord.schema import json_schema, specfile

ROOT = Path(__file__).parents[2]
PUBLISHED = json.loads((ROOT / "docs/study.schema.json").read_text())
VALIDATORS = [
    jsonschema.Draft202012Validator(s) for s in (PUBLISHED, json.loads(json_schema.text()))
]
DATA = {"train": "t.csv"}


def test_published_schema_is_todays():
    jsonschema.Draft202012Validator.check_schema(PUBLISHED)
    assert json.loads(json_schema.text()) == PUBLISHED, "python -m coord.schema.json_schema"


@pytest.mark.parametrize(
    "study",
    [
        *(
            documents.read(path)
            for path in sorted(ROOT.glob("configs/*"))
            if path.suffix in documents.SUFFIXES
        ),
        {"data": DATA | {"label": 3, "valid": "v.csv", "drop": "id", "missing": {"a": -1}}},
        {"data": DATA | {"missing": [-999, "?"], "positive": True}, "model": "xgboost"},
        {"data": DATA, "track": "mlflow", "search": {"algorithm": "hb", "ignore": "x"}},
        {"data": DATA, "track": {"wandb": True}, "final": {"ensemble": "auto"}},
        {"data": DATA, "space": {"a": {"type": "constant", "value": 1}}},
        {"trial": {"command": ["a", 1], "before": ["make"]}},
    ],
)
def test_what_coord_takes_is_valid(study):
    specfile.parse(study, [], "study", ROOT / "configs", {})
    for validator in VALIDATORS:
        validator.validate(study)


@pytest.mark.parametrize(
    "study",
    [
        {"data": {"label": "y"}},
        {"data": DATA | {"lable": "y"}},
        {"data": DATA, "stop": {"seconds": 0}},
        {"data": DATA, "model": "jungle"},
        {"data": DATA, "space": {"a": {"type": "float", "low": 1, "high": "2"}}},
    ],
)
def test_what_coord_refuses_is_invalid(study):
    with pytest.raises(InputError):
        specfile.parse(study, [], "study", ROOT, {})
    assert not any(validator.is_valid(study) for validator in VALIDATORS)


def test_init_points_to_a_schema_that_takes_its_file(tmp_path, tables):
    out = tmp_path / "study.json"
    arguments = ["init", tables["binary"]["train"], "--label", "y", "--out", str(out)]
    assert CliRunner().invoke(group, arguments).exit_code == 0
    study = json.loads(out.read_text())
    jsonschema.validate(study, json.loads((tmp_path / study["$schema"]).read_text()))
    assert specfile.load(out, []).spec.data.label == "y"
