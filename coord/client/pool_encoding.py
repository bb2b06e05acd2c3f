"""Have the pool encode a large table, or find in the store what it encoded before."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from coord.base import environment, progress
from coord.client import table_jobs
from coord.data import labels, magnitudes, monotone, tables
from coord.data.encoded_data import Dataset
from coord.data.large import sizing
from coord.data.large.orders import FORMAT, Encode, Encoded, Refusal
from coord.data.large.sources import Source
from coord.data.loading.context import GivenTable
from coord.data.readers import frames
from coord.data.readers.request import Request
from coord.errors import InputError, located
from coord.local.link import Link
from coord.schema import Data, Settings, StudyFile, specfile
from coord.schema.plan import TablePlan
from coord.schema.spec import Resources
from coord.storage import NotStored, Store, hashes, parts

COPIES = "frames"  # The folder of the store that holds DataFrames until they are encoded.
# The keys of a study that have a say in its data.
_RELEVANT_KEYS: Any = {
    "data": True,
    "task": True,
    "metric": True,
    "model": True,
    "params": True,
    "search": {"seed"},
    "final": {"costs"},
}

# Lists a table's files. It has a cache, since on S3 each file costs a request.
ListFiles = Callable[[str], list[Source] | None]


def encode(link: Link, study: StudyFile, data: Data, list_files: ListFiles) -> Dataset | Refusal:
    order = _order(link.store, study, data, list_files)
    plan = TablePlan.of("encode", _folder(study, data, order))
    outcome: Dataset | Refusal | None
    try:
        outcome = _stored(link.store, plan.folder)
    except NotStored:
        outcome = None
    if outcome is None:
        outcome = _run_job(link, plan, study, data, order)
    _remove_copies(link.store, study, order)
    if isinstance(outcome, Refusal):
        return outcome
    raw = [(key, _hash_as_given(study, data, key) or digest) for key, digest in outcome.raw]
    return replace(outcome, raw=raw)


def keys_by_table(data: Data) -> dict[str, str]:
    """Return the key of the study that names each table."""
    keys = {}
    if data.test:
        keys[data.test] = "data.test"
    for name, source in data.valid.items():
        keys[source] = GivenTable(name, source).key
    keys[data.train] = "data.train"
    return keys


def _run_job(
    link: Link, plan: TablePlan, study: StudyFile, data: Data, order: Encode
) -> Dataset | Refusal:
    train = specfile.whole(data.train, study.folder, study.frames)
    asked = study.spec.resources
    settings = Settings(
        comment=f"encode {train}",
        resources=Resources(pool=asked.pool, priority=asked.priority, owner=asked.owner),
        sources={"train": train},
        user=environment.user(),
    )
    answer = table_jobs.run(link, plan, settings, order)
    if isinstance(answer, Refusal):
        table_jobs.remove(link, plan)
        return answer
    return _stored(link.store, plan.folder)


def _stored(store: Store, folder: str) -> Dataset:
    """Read what a job encoded. Raise NotStored unless all of it is there."""
    encoded = Encoded.read(store, folder)
    if not parts.are_whole(store, folder):
        raise NotStored(f"A part of {parts.root(folder)} is gone from the store. Submit again.")
    with progress.step("Reading its sample"):
        return encoded.dataset(store)


def _order(store: Store, study: StudyFile, data: Data, list_files: ListFiles) -> Encode:
    sources = {}
    for table, key in keys_by_table(data).items():
        with located(key), progress.step(f"Listing {tables.name_of(table)}"):
            if table in study.frames:
                files = _copy_to_store(store, study.frames[table], table)
            else:
                files = list_files(table) or []
            sources[table] = [file.stamped() for file in files]
    keys = study.spec.model_dump(mode="json", include=_RELEVANT_KEYS, exclude_unset=True)
    return Encode(study=keys, sources=sources, cells=sizing.part_cells())


def _folder(study: StudyFile, data: Data, order: Encode) -> str:
    """Return a name that is the same for every study whose data would be the same."""
    spec = study.spec
    wishes = (
        labels.implied(spec),
        labels.wants_the_rarer(spec),
        labels.is_binary(spec),
        magnitudes.has_32_bits(spec),
        monotone.written(spec),
    )
    files = order.model_dump_json(include={"sources", "cells"})
    return hashes.whole(repr([FORMAT, data, wishes, spec.search.seed, files]).encode())


def _copy_to_store(store: Store, frame: Any, name: str) -> list[Source]:
    """Copy a Ray Dataset a block at a time, and any other frame whole."""
    from pyarrow import parquet

    blocks = frames.blocks(frame) if frames.is_ray_dataset(frame) else [frame]
    copies = []
    for block in blocks:
        buffer = io.BytesIO()
        parquet.write_table(tables.from_frame(block), buffer)
        content = buffer.getvalue()
        key = f"{COPIES}/{hashes.whole(content)}.parquet"
        if not store.exists(key):
            store.write(key, content)
        copies.append(Source(name=name, url=store.url(key), size=len(content)))
    if not copies:
        raise InputError(f"{name} is empty. Give it rows.")
    return copies


def _remove_copies(store: Store, study: StudyFile, order: Encode) -> None:
    for name in study.frames:
        for copy in order.sources.get(name, ()):
            file_name = copy.url.rpartition("/")[2]
            store.remove(f"{COPIES}/{file_name}")


def _hash_as_given(study: StudyFile, data: Data, key: str) -> str | None:
    """Return the hash of the DataFrame under that key, of which the pool saw only a copy."""
    tables_by_key = {key: table for table, key in keys_by_table(data).items()}
    frame = study.frames.get(tables_by_key.get(key, ""))
    if frame is None or frames.is_ray_dataset(frame):
        return None
    request = Request()
    tables.hash_frame(frames.table(frame, request), request)
    return str(request.digest.hexdigest())
