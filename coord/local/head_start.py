"""Start the local stack while a large table is still being read.

A small table is checked first, so that a slip in its study starts no process.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from coord.base import environment
from coord.schema import StudyFile, specfile

LARGE_BYTES = 5_000_000


@contextmanager
def given(study: StudyFile) -> Iterator[None]:
    data = study.spec.data
    train = specfile.whole(data.train, study.folder, study.frames) if data else ""
    if environment.redis_url() or not os.path.isfile(train) or os.stat(train).st_size < LARGE_BYTES:
        yield
        return
    from coord.local.link import Link

    with Link() as link:
        assert link.stack
        link.stack.request("serve")
        yield
