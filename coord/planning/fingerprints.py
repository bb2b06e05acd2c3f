"""Hashes of a study as it was written, by which a file finds it. No default enters them."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from coord.data import tables
from coord.data.encoded_data import Dataset
from coord.data.readers.request import Request
from coord.schema import StudyFile
from coord.schema.spec import Spec

# What may change from one submit of a study to the next, and where its tables lie.
_NO_PART_OF_IT: Any = dict.fromkeys(["name", "comment", "stop", "resources", "track"], True) | {
    "search": {"iterations", "max_parallel"},
    "trial": {"run_id"},
    "data": {"train", "valid", "test"},
}


def of_study(spec: Spec, data: Dataset | None) -> str | None:
    """Hash the keys and the raw tables. Data that came from the store has no fingerprint."""
    if not data:
        return _hash([_keys(spec), None])
    if not data.raw:
        return None
    # A preprocessor is code, and only its output shows all that it depends on.
    output = data.preprocessor and data.plan().model_dump(exclude={"units"})
    return _hash([_keys(spec), [_named_by(spec, data.raw), output]])


def of_unloaded(study: StudyFile) -> str:
    """Return `of_study` for tables that are only read, and may be refused once they are checked."""
    data = study.spec.data
    assert data
    sources = {"data.train": data.train}
    for name, source in data.valid.items():
        sources["data.valid" if name == "valid" else f"data.valid.{name}"] = source
    if data.test:
        sources["data.test"] = data.test
    raw = []
    for key, source in sources.items():
        request = Request(given=data.format, label=data.label)
        tables.read(study.frames.get(source, source), study.folder, request)
        raw.append((key, request.digest.hexdigest()))
    return _hash([_keys(study.spec), [raw, None]])


def with_code(fingerprint: str | None, code: Mapping[str, str]) -> str | None:
    """Add the hashes of the user's code. A study that has none keeps its fingerprint."""
    return _hash([fingerprint, code]) if fingerprint and code else fingerprint


def of_file(study: StudyFile) -> str:
    """Hash the keys, the folder and the tables' paths. No table has to be there."""
    spec = study.spec
    paths = spec.data and spec.data.model_dump(include={"train", "valid", "test"})
    return "file-" + _hash([_keys(spec), spec.name, paths, str(study.folder.resolve())])


def of_overridden(fingerprint: str | None, name: str | None) -> str | None:
    """Return the key of the last study that a named file gave when it ran with overrides."""
    return "overridden-" + _hash([fingerprint, name]) if fingerprint and name else None


def _keys(spec: Spec) -> dict[str, Any]:
    return spec.model_dump(mode="json", exclude_unset=True, exclude=_NO_PART_OF_IT)


def _named_by(spec: Spec, raw: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Leave out a test set that only an override has added."""
    has_test = spec.data and spec.data.test
    return [(key, digest) for key, digest in raw if has_test or key != "data.test"]


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
