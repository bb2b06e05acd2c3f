"""The code that `--git-save` put in the store, unpacked for this worker's jobs."""

import io
import tarfile
import threading
from pathlib import Path

from coord.errors import CoordError
from coord.schema.plan import Snapshot
from coord.storage import Store

_lock = threading.Lock()
_unpacked: set[Path] = set()


def folders(snapshot: Snapshot, store: Store, scratch: Path) -> tuple[str, ...]:
    """The study file's folder and the repository's root, as they were at the commit."""
    root = scratch / "code" / snapshot.digest
    with _lock:
        if root not in _unpacked:
            try:
                with tarfile.open(fileobj=io.BytesIO(store.read(snapshot.key))) as archive:
                    for member in archive:
                        try:
                            archive.extract(member, root, filter="data")
                        except tarfile.FilterError:
                            continue  # A link that leads out of the repository.
            except (tarfile.TarError, OSError) as error:
                raise CoordError(f"Cannot unpack commit {snapshot.commit}: {error}.") from None
            _unpacked.add(root)
    return str(root / snapshot.folder), str(root)
