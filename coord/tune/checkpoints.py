"""A Tune trial's checkpoint: a model's folder, with how far early stopping has come."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ray import tune

from coord import boosters, model
from coord.boosters import folds
from coord.data.encoded_data import Dataset
from coord.schema import BoosterName, Config, require_format
from coord.schema.spec import Format
from coord.storage import hashes
from coord.training.stopping import EarlyStopping

PROGRESS = "progress.json"
FORMAT = 1


@contextmanager
def written(
    booster: BoosterName, params: Config, saved_model: bytes, data: Dataset, stopping: EarlyStopping
) -> Iterator[tune.Checkpoint]:
    """Write a checkpoint into a temporary folder. Each fold's model is a member."""
    contents = folds.contents(saved_model)
    weight = 1 / len(contents)
    members = [
        model.SavedMember(booster, weight, stopping.rounds, params, content) for content in contents
    ]
    files = model.files(members, data.task, data.encoding, Format())
    if data.preprocessor:
        files[model.PREPROCESSOR] = data.preprocessor
    files[hashes.SUMS] = hashes.sums(files)
    progress = {
        "format": FORMAT,
        "rounds": stopping.rounds,
        "best_round": stopping.best_round,
        "best_loss": stopping.best_loss,
    }
    files[PROGRESS] = json.dumps(progress).encode()
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        yield tune.Checkpoint(folder)


def read(checkpoint: tune.Checkpoint, stopping: EarlyStopping) -> tuple[bytes, EarlyStopping]:
    """Return the saved model to go on from, and `stopping` as it was then."""
    with checkpoint.as_directory() as folder:
        progress = json.loads(Path(folder, PROGRESS).read_bytes())
        require_format(progress.pop("format"), FORMAT, "A checkpoint")
        members = model.load_model(folder).ensemble.members
    fitted: boosters.Fitted = members[0].fitted
    if len(members) > 1:
        fitted = folds.Folded([member.fitted for member in members])
    recorded = {key: value for key, value in progress.items() if value is not None}
    return fitted.save(), replace(stopping, **recorded)
