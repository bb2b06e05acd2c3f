"""Hashes of a study as it was written, by which a file finds it. No default enters them."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from coord.data import tables
from coord.data.encoded_data import Dataset
from coord.data.readers.request import Request
from coord.schema import StudyFile
from coord.schema.spec import Data, Spec

_TABLES = {"train", "valid", "test"}
# What may change from one submit of a study to the next.
_SETTINGS: dict[str, Any] = {
    "name": True,
    "comment": True,
    "stop": True,
    "resources": True,
    "track": True,
    "search": {"iterations", "max_parallel"},
    "trial": {"run_id"},
}


def of_study(spec: Spec, data: Dataset | None) -> str | None:
    """Hash the keys and the raw tables. Data that came from the store has no fingerprint."""
    if not data:
        return _hash([_keys(spec), None])
    if not data.raw:
        return None
    digests = data.raw
    if not (spec.data and spec.data.test):  # Only an override has added any test set.
        digests = [(key, digest) for key, digest in digests if key != "data.test"]
    # A preprocessor is code, and only its output shows all that it depends on.
    output = data.plan().model_dump(exclude={"units"}) if data.preprocessor else None
    return _hash([_keys(spec), [digests, output]])


def of_unloaded(study: StudyFile) -> str:
    """Return `of_study` for tables that are only read, and may be refused once they are checked."""
    data = study.spec.data
    assert data
    digests = []
    for key, source in _sources(data).items():
        request = Request(given=data.format, label=data.label)
        tables.read(study.frames.get(source, source), study.folder, request)
        digests.append((key, request.digest.hexdigest()))
    return _hash([_keys(study.spec), [digests, None]])


def with_code(fingerprint: str | None, code: Mapping[str, str]) -> str | None:
    """Add the hashes of the user's code. A study that has none keeps its fingerprint."""
    return _hash([fingerprint, code]) if fingerprint and code else fingerprint


def of_file(study: StudyFile) -> str:
    """Hash the keys, the folder and the tables' paths. No table has to be there."""
    spec = study.spec
    return "file-" + _hash([_keys(spec), spec.name, _paths(spec), str(study.folder.resolve())])


def of_overridden(fingerprint: str | None, name: str | None) -> str | None:
    """Return the key of the last study that a named file gave when it ran with overrides."""
    return "overridden-" + _hash([fingerprint, name]) if fingerprint and name else None


def differ_only_in_settings(first: Spec, second: Spec) -> bool:
    """Say whether two sets of keys are one study, with perhaps another name or other limits."""
    return _keys(first) == _keys(second) and _paths(first) == _paths(second)


def _keys(spec: Spec) -> dict[str, Any]:
    return spec.model_dump(mode="json", exclude_unset=True, exclude=_SETTINGS | {"data": _TABLES})


def _paths(spec: Spec) -> dict[str, Any] | None:
    return spec.data.model_dump(include=_TABLES) if spec.data else None


def _sources(data: Data) -> dict[str, str]:
    """Return each table's source by its key, in the order in which they are loaded."""
    sources = {"data.train": data.train}
    for name, source in data.valid.items():
        key = "data.valid" if name == "valid" else f"data.valid.{name}"
        sources[key] = source
    if data.test:
        sources["data.test"] = data.test
    return sources


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
