"""Start the local stack while a large table is still being read.

A small table is checked first, so that a slip in its study starts no process.
"""

import glob
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager

from coord.base import environment
from coord.schema import StudyFile, specfile

LARGE_BYTES = 5_000_000


def _is_large(train: str) -> bool:
    pattern = f"{glob.escape(train)}/**" if os.path.isdir(train) else train
    paths = [train] if os.path.isfile(train) else glob.iglob(pattern, recursive=True)
    sizes = map(os.path.getsize, filter(os.path.isfile, paths))
    return any(size >= LARGE_BYTES for size in itertools.accumulate(sizes))


@contextmanager
def given(study: StudyFile) -> Iterator[None]:
    data = study.spec.data
    train = specfile.whole(data.train, study.folder, study.frames) if data else ""
    if environment.redis_url() or not _is_large(train):
        yield
        return
    from coord.local.link import Link

    with Link() as link:
        assert link.stack
        link.stack.request("serve")
        yield
