"""Start the local stack while a large table is still being read.

A small table is checked first, so that a slip in its study starts no process.
"""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager

from coord.base import environment
from coord.schema import StudyFile, specfile

LARGE_BYTES = 5_000_000


@contextmanager
def given(study: StudyFile) -> Iterator[None]:
    """Hold the local stack's services meanwhile, if the study trains on a large table."""
    if environment.redis_url() or not _has_large_table(study):
        yield
        return
    from coord.local.link import Link

    with Link() as link:
        assert link.stack
        link.stack.request("serve")
        yield


def _has_large_table(study: StudyFile) -> bool:
    if not study.spec.data:
        return False
    train = specfile.whole(study.spec.data.train, study.folder, study.frames)
    total_bytes = 0
    for path in _files(train):
        total_bytes += os.path.getsize(path)
        if total_bytes >= LARGE_BYTES:
            return True
    return False


def _files(source: str) -> Iterator[str]:
    """Yield the local files that a file's name, a folder's name or a pattern stands for."""
    if os.path.isfile(source):
        yield source
        return
    pattern = f"{glob.escape(source)}/**" if os.path.isdir(source) else source
    yield from filter(os.path.isfile, glob.iglob(pattern, recursive=True))
