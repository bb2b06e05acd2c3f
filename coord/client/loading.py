"""Load a study's data: in this process, or on the pool if the table is large."""

import shutil
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from coord.base import environment, memory
from coord.client import pool_encoding
from coord.client.pool_encoding import ListFiles
from coord.data import dataset, labels, tables
from coord.data.encoded_data import Dataset
from coord.data.large import sizing, sources
from coord.data.loading import sparse
from coord.data.readers import frames
from coord.errors import InputError, NotEnoughMemory, located
from coord.local.link import Link
from coord.planning import blend_choice
from coord.schema import Data, Note, StudyFile
from coord.storage import Store

_KEYS_THAT_NEED_MEMORY = "folds", "fold", "gap", "window", "preprocessor"


def load(study: StudyFile, data: Data) -> Dataset:
    """Load any table. A large one that the pool cannot take is read here after all."""
    list_files = cache(partial(sources.listed, folder=study.folder))
    if not _is_large(study, data, list_files):
        return load_here(study, data)
    reason = _why_memory_is_needed(study, data, list_files)
    if reason:
        return _load_here_after_all(study, data, reason)
    with located(f"data.train: {tables.name_of(data.train)}"):
        _check_room(study, data, list_files)
    with Link() as link:
        outcome = pool_encoding.encode(link, study, data, list_files)
    if isinstance(outcome, Dataset):
        return outcome
    if not outcome.may_fit_in_memory:
        raise InputError(outcome.reason)
    return _load_here_after_all(study, data, outcome.reason)


def load_here(study: StudyFile, data: Data) -> Dataset:
    """Load a table in this process, however large it is."""
    return dataset.load(study, data, blend_choice.is_blend(study.spec))


def with_all_rows(loaded: Dataset, study: StudyFile, data: Data) -> Dataset:
    """Return the data with all its rows in this process. `loaded` may hold only samples."""
    return loaded if len(loaded.train.y) == loaded.rows else load_here(study, data)


def identity(study: StudyFile) -> str:
    """Return text that is equal for two studies in one folder whose data would load the same."""
    return dataset.identity(study, blend_choice.is_blend(study.spec))


def _load_here_after_all(study: StudyFile, data: Data, reason: str) -> Dataset:
    explanation = f"The pool cannot encode this table, because {reason}"
    try:
        loaded = load_here(study, data)
    except NotEnoughMemory as error:
        raise NotEnoughMemory(f"{error} {explanation}.") from None
    note = Note(f"{explanation}. So it is read here, whole.")
    return replace(loaded, notes=[note, *loaded.notes])


def _is_large(study: StudyFile, data: Data, list_files: ListFiles) -> bool:
    frame = study.frames.get(data.train)
    if frame is not None:
        return frames.is_ray_dataset(frame) and sizing.is_large_ray_dataset(frame)
    with suppress(InputError):  # Reading it will say what is wrong.
        files = list_files(data.train) or []
        return sizing.are_large(files) and not sparse.applies(study, data)
    return False


def _why_memory_is_needed(study: StudyFile, data: Data, list_files: ListFiles) -> str | None:
    if labels.implied(study.spec)[0] == "ranking":
        return "its rows are in queries"
    for source, key in pool_encoding.keys_by_table(data).items():
        with located(key):
            if source not in study.frames and not list_files(source):
                return f"{key} is no plain file"
    for key in _KEYS_THAT_NEED_MEMORY:
        if getattr(data, key):
            return f"the study sets data.{key}"
    return None


def _check_room(study: StudyFile, data: Data, list_files: ListFiles) -> None:
    """Refuse a table that the local stack has no room for. A fleet's room is not known here."""
    if environment.redis_url() or data.train in study.frames:
        return
    shape = sizing.shape(list_files(data.train) or [])
    sizing.require_room_to_split(shape.rows)
    store = Store(environment.store_url())
    if not store.is_local:
        return
    folder = next(path for path in Path(store.path("data")).parents if path.exists())
    # Not only what is free: the rest may be this very table's parts.
    room = shutil.disk_usage(folder).total
    needed = sizing.STORED_BYTES_PER_CELL * shape.rows * shape.columns
    if needed > room:
        raise InputError(
            f"its encoded rows need about {memory.spelt(needed)}, and the store's disk has "
            f"{memory.spelt(room)}. Use a sample of its rows, or another COORD_STORE."
        )
