"""A matrix's rows come in batches, with all that was given beside them."""

from pathlib import Path

import numpy as np
from scipy.sparse import identity

from coord.data.readers import sparse
from coord.data.readers.request import Request
from coord.schema.specfile import SparseFrame


def read(groups):
    request = Request()
    frame = SparseFrame(identity(5, format="csr"), y=np.arange(5), groups=groups)
    return list(sparse.batches(frame, Path(), request)), request.digest.hexdigest()


def test_groups_stay_with_their_rows(monkeypatch):
    monkeypatch.setattr(sparse, "ROWS_AT_ONCE", 2)
    batches, _ = read([7, 7, 8, 9, 9])
    assert [rows.queries.tolist() for rows in batches] == [[7, 7], [8, 9], [9]]


def test_other_groups_make_another_table():
    digests = [read(groups)[1] for groups in (None, [1, 1, 2, 2, 2], [1, 1, 1, 2, 2])]
    assert len(set(digests)) == 3
