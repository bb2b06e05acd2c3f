"""Load a study's data: in this process, or on the pool if the table is large."""

import io
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from coord.base import environment, memory, progress
from coord.client.pool import jobs
from coord.data import dataset, encoded_data, labels, monotone, tables
from coord.data.encoded_data import Dataset
from coord.data.large import sources
from coord.data.large.orders import FORMAT, Encode, Encoded, Refusal
from coord.data.large.sources import Source
from coord.data.loading import sparse
from coord.data.loading.decisions import has_32_bits
from coord.data.readers import frames
from coord.data.readers.request import Request
from coord.errors import InputError, NotEnoughMemory, located
from coord.local.link import Link
from coord.schema import Data, Note, Settings, StudyFile, Training, specfile, warning
from coord.schema.plan import TablePlan
from coord.schema.spec import Resources
from coord.storage import NotStored, Store, hashes, parts

COPIES = "frames"  # In the store, until they are encoded.
_NEED_MEMORY = "folds", "fold", "gap", "window", "text", "preprocessor"  # Keys of `data`.
Listing = Callable[[str], list[Source] | None]  # A table's files. On S3, each costs a request.


def load(study: StudyFile, data: Data) -> Dataset:
    files = cache(partial(sources.listed, folder=study.folder))
    if not _is_large(study, data, files):
        return dataset.load(study, data)
    if not (reason := _needs_memory(study, data, files)):
        with located(f"data.train: {tables.name_of(data.train)}"):
            _check_room(study, data, files)
        with Link() as link:
            if isinstance(found := _on_the_pool(link, study, data, files), Dataset):
                return replace(found, raw=[_as_given(study, data, *one) for one in found.raw])
        if not found.may_fit_in_memory:
            raise InputError(found.reason)
        reason = found.reason
    said = f"The pool cannot encode this table, because {reason}"
    try:
        loaded = dataset.load(study, data)
    except NotEnoughMemory as error:
        raise NotEnoughMemory(f"{error} {said}.") from None
    return replace(loaded, notes=[Note(f"{said}. So it is read here, whole."), *loaded.notes])


def _is_large(study: StudyFile, data: Data, files: Listing) -> bool:
    if (frame := study.frames.get(data.train)) is not None:
        if not frames.is_ray_dataset(frame):
            return False
        width = max(1, len(frame.columns() or ()))
        enough = 1 + sources.PARTS * sources.part_cells() // min(width, sources.WIDEST)
        return sources.is_large(frame.limit(enough).count(), width)
    with suppress(InputError):  # Reading it will say what is wrong.
        found = files(data.train)
        return bool(found and sources.are_large(found)) and not sparse.applies(study, data)
    return False


def _check_room(study: StudyFile, data: Data, files: Listing) -> None:
    """Of the local stack: a fleet's is not known here."""
    if environment.redis_url() or data.train in study.frames:
        return
    rows, columns = sources.shape(files(data.train) or [])
    sources.require_room_to_split(rows)
    if (store := Store(environment.store_url())).is_local:
        path = Path(store.path("data"))
        disk = shutil.disk_usage(next(one for one in path.parents if one.exists()))
        # Not only what is free: the rest may be this very table's parts.
        if (size := sources.STORED_BYTES * rows * columns) > disk.total:
            raise InputError(
                f"its encoded rows need about {memory.spelt(size)}, and the store's disk has "
                f"{memory.spelt(disk.total)}. Use a sample of its rows, or another COORD_STORE."
            )


def _tables(data: Data) -> dict[str, str]:
    """Each one's key."""
    given = {
        source: f"data.valid{f'.{name}' * (name != 'valid')}" for name, source in data.valid.items()
    }
    return ({data.test: "data.test"} if data.test else {}) | given | {data.train: "data.train"}


def _as_given(study: StudyFile, data: Data, key: str, digest: str) -> tuple[str, str]:
    """The pool has hashed only a frame's copy."""
    frame = study.frames.get(next((s for s, own in _tables(data).items() if own == key), ""))
    if frame is None or frames.is_ray_dataset(frame):
        return key, digest
    tables.hash_frame(frames.table(frame, request := Request()), request)
    return key, request.digest.hexdigest()


def _needs_memory(study: StudyFile, data: Data, files: Listing) -> str | None:
    if study.spec.final.ensemble == "auto":
        return "the study asks for a blend"
    if labels.implied(study.spec)[0] == "ranking":
        return "its rows are in queries"
    for source, key in _tables(data).items():
        with located(key):
            if source not in study.frames and not files(source):
                return f"{key} is no plain file"
    return next((f"the study sets data.{key}" for key in _NEED_MEMORY if getattr(data, key)), None)


def _on_the_pool(link: Link, study: StudyFile, data: Data, files: Listing) -> Dataset | Refusal:
    order = _order(link.store, study, data, files)
    plan = TablePlan.of("encode", _folder(study, data, order))
    found: Dataset | Refusal | None = None
    with suppress(NotStored):
        found = _stored(link.store, plan.folder)
    if not found:
        train = specfile.whole(data.train, study.folder, study.frames)
        resources = Resources(pool=study.spec.resources.queue)
        settings = Settings(
            comment=f"encode {train}", resources=resources, sources={"train": train}
        )
        answer = jobs.run(link, plan, settings, order)
        found = answer if isinstance(answer, Refusal) else _stored(link.store, plan.folder)
    if isinstance(found, Refusal):
        jobs.remove(link, plan)
    for copy in (one for name in study.frames for one in order.sources.get(name, ())):
        link.store.remove(f"{COPIES}/{copy.url.rpartition('/')[2]}")
    return found


def _order(store: Store, study: StudyFile, data: Data, files: Listing) -> Encode:
    found = {}
    for source, key in _tables(data).items():
        with located(key), progress.step(f"Listing {tables.name_of(source)}"):
            is_frame = source in study.frames
            listed = _put(store, study.frames[source], source) if is_frame else None
            listed = listed or files(source) or []
            found[source] = [one.stamped() for one in listed]
    keys: Any = dict.fromkeys(["data", "task", "metric", "model", "params"], True)
    keys |= {"search": {"seed"}, "final": {"costs"}}
    written = study.spec.model_dump(mode="json", include=keys, exclude_unset=True)
    return Encode(study=written, sources=found, cells=sources.part_cells())


def _folder(study: StudyFile, data: Data, order: Encode) -> str:
    """The same for every study whose data would be the same."""
    spec = study.spec
    says = (
        labels.implied(spec),
        labels.wants_the_rarer(spec),
        labels.is_binary(spec),
        has_32_bits(study),
        monotone.written(spec),
    )
    files = order.model_dump_json(include={"sources", "cells"})
    return hashes.whole(repr([FORMAT, data, says, spec.search.seed, files]).encode())


def _put(store: Store, frame: Any, name: str) -> list[Source]:
    """A Ray Dataset goes to the store a block at a time, and any other frame whole."""
    from pyarrow import parquet

    found = []
    for block in frames.blocks(frame) if frames.is_ray_dataset(frame) else [frame]:
        parquet.write_table(tables.from_frame(block), buffer := io.BytesIO())
        key = f"{COPIES}/{hashes.whole(content := buffer.getvalue())}.parquet"
        if not store.exists(key):
            store.write(key, content)
        found.append(Source(name=name, url=store.url(key), size=len(content)))
    if not found:
        raise InputError(f"{name} is empty. Give it rows.")
    return found


def _stored(store: Store, folder: str) -> Dataset:
    """NotStored unless all of it is there."""
    found = Encoded.read(store, folder)
    if not parts.are_whole(store, folder):
        raise NotStored(f"A part of {parts.root(folder)} is gone from the store. Submit again.")
    with progress.step("Reading its sample"):
        rows = encoded_data.stored(Training(data=found.plan, task=found.task, boosters={}), store)
    notes = [warning(t.removeprefix(warning(""))) if is_so else Note(t) for t, is_so in found.notes]
    keys = "split", "gaps", "raw", "periods", "class_counts", "chosen"
    same = {key: getattr(found, key) for key in keys}
    return replace(rows, notes=notes, format=found.written, **same)
