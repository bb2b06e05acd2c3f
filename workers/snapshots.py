"""The code that `--git-save` put in the store, unpacked for this worker's jobs."""

import io
import tarfile
import threading
from contextlib import suppress
from pathlib import Path

from coord.errors import CoordError
from coord.schema.plan import Snapshot
from coord.storage import Store

_lock = threading.Lock()
_unpacked: set[Path] = set()


def folders(snapshot: Snapshot, store: Store, scratch: Path) -> tuple[str, ...]:
    """Return the study file's folder and the repository's root, as they were at the commit."""
    root = scratch / "code" / snapshot.digest
    with _lock:
        if root not in _unpacked:
            try:
                _unpack(store.read(snapshot.key), root)
            except (tarfile.TarError, OSError) as error:
                raise CoordError(f"Cannot unpack commit {snapshot.commit}: {error}.") from None
            _unpacked.add(root)
    return str(root / snapshot.folder), str(root)


def _unpack(tar: bytes, root: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        for member in archive:
            with suppress(tarfile.FilterError):  # A link that leads out of the repository.
                archive.extract(member, root, filter="data")
