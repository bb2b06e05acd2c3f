"""A model's folder, from formats 1 to 9 of model.json.

| format | was first written for                                    |
|--------|----------------------------------------------------------|
| 1      | one booster's model, which `members` does not list       |
| 2      | an ensemble or folds, whose predictions are averaged     |
| 4      | a blend, whose calibration is under the key `blend`      |
| 9      | every model, always beside a list of hashes              |
| others | new keys of the encoding, or a threshold                 |
"""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

FORMAT = 10

Json = dict[str, Any]

_MODEL_FILES = {"lightgbm": "model.txt", "xgboost": "model.ubj", "catboost": "model.cbm"}
_BLEND_LINKS = {"binary": "logit", "multiclass": "log"}
_FIRST_ALWAYS_HASHED = 9
_FILES_NEWER_THAN_HASHES = "intervals.json", "profile.json"
_ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass(frozen=True)
class Upgraded:
    card: Json
    files: dict[str, bytes] = field(default_factory=dict)  # Those that were made or read for it.


def had_hashes(card: Json, has_file: Callable[[str], bool]) -> bool:
    """Say whether anything shows that the folder was written with a list of hashes."""
    if card["format"] >= _FIRST_ALWAYS_HASHED or card.get("hashed"):
        return True
    return any(map(has_file, _FILES_NEWER_THAN_HASHES))


def upgrade(card: Json, read_file: Callable[[str], bytes]) -> Upgraded:
    """Return model.json in the newest format."""
    if card["format"] == FORMAT:
        return Upgraded(card)
    card = card | {"format": FORMAT, "link": "identity", "calibration": {}}
    if not card.get("members"):
        return _with_lone_model_listed(card, read_file)
    calibration = card.get("blend")
    if calibration:
        card["link"] = _BLEND_LINKS.get(card["task"], "identity")
        card["calibration"] = calibration
    members = []
    for number, member in enumerate(card["members"], 1):
        # Only a blend's models were cut at their best round before they were written.
        members.append(_file_names(member, number) | {"is_cut": bool(calibration)} | member)
    return Upgraded(card | {"members": members})


def _file_names(member: Json, number: int) -> Json:
    names = {"file": f"member-{number}-{_MODEL_FILES[member['booster']]}"}
    if member.get("gzip"):
        names["file"] += ".gz"
    if member.get("features"):
        names["features_file"] = f"member-{number}-features.npz"
    return names


def _with_lone_model_listed(card: Json, read_file: Callable[[str], bytes]) -> Upgraded:
    """List `model.*` as the one member. In a Tune checkpoint it may be a zip of folds' models."""
    booster = card["booster"]
    name = _MODEL_FILES[booster]
    content = read_file(name)
    files = {name: content}
    if content.startswith(_ZIP_SIGNATURE):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            files = {f"{name}/{fold}": archive.read(fold) for fold in archive.namelist()}
    unrecorded: Json = {"rounds": None, "params": {}}
    members = [
        {"booster": booster, "weight": 1 / len(files), "file": file, **unrecorded} for file in files
    ]
    return Upgraded(card | {"members": members}, files)
