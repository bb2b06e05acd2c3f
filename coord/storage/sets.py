"""A study's sets of rows in the store, whether each is one file or many parts."""

from collections.abc import Callable, Iterator

from coord.schema import DataPlan
from coord.storage import matrices, parts
from coord.storage.matrix import Matrix
from coord.storage.store import Store


def batches(
    store: Store,
    data: DataPlan,
    name: str,
    load: Callable[[Store, str], Matrix] = matrices.load,
) -> Iterator[Matrix]:
    """Yield all stored rows of "train", "test" or a validation set, a batch at a time.

    Of a large table's second and later validation sets, only samples are stored.
    `load` reads one file by its digest, for a caller that has a cache.
    """
    listed_as = {"train": "train", data.valid[0][0]: "valid", "test": "test"}
    if not data.parts or name not in listed_as:
        yield load(store, data.digests[name])
        return
    for start in parts.starts(store, data.parts.folder, [listed_as[name]], share=1):
        yield parts.read(store, data.parts.folder, start.part, start.rows)


def are_stored(store: Store, data: DataPlan) -> bool:
    """Say whether the store has all that a study of this data would read."""
    if data.parts and not parts.are_whole(store, data.parts.folder):
        return False
    return all(store.exists(key) for key in data.keys)
