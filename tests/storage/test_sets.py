"""Code outside the data gets all rows of a set in one way, whatever kind of table it has."""

import io
import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet
from scipy import sparse

from coord.client import resolve
from coord.data.large.orders import Encoded
from coord.storage import Matrix, Store, matrices, matrix, parts, script, sets
from tests.support.in_place import pool

ROWS = {"train": 900, "later": 500, "test": 400}


@pytest.fixture(params=["in memory", "large", "sparse"])
def stored(request, tmp_path):
    """A store, the data in it, and the tables that it was made from."""
    rng = np.random.default_rng(0)
    tables = {name: rng.normal(size=(rows, 4)).round(4) for name, rows in ROWS.items()}
    given = {}
    for name, table in tables.items():
        if request.param == "sparse":
            given[name] = sparse.csr_matrix(table[:, :3]), table[:, 3]
        else:
            given[name] = str(tmp_path / f"{name}.csv")
            pd.DataFrame(table, columns=list("abcy")).to_csv(given[name], index=False)
    data = {"train": given["train"], "valid": {"later": given["later"]}, "test": given["test"]}
    if request.param != "sparse":
        data["label"] = "y"
    store = Store(str(tmp_path / "store"))
    with pool(tmp_path / "store", 3000) if request.param == "large" else nullcontext():
        dataset = resolve({"data": data}).dataset
    assert (len(dataset.test.y) < ROWS["test"]) == (request.param == "large")
    dataset.upload(dataset.plan(), store)
    return store, dataset, tables


def test_every_row_of_each_set_comes_in_batches(stored):
    store, dataset, tables = stored
    for name, table in tables.items():
        rows = matrix.stacked(list(sets.batches(store, dataset.plan(), name)))
        np.testing.assert_array_equal(np.sort(rows.y), np.sort(table[:, 3]))
    assert dataset.scored_sizes["test"] == ROWS["test"]
    assert dataset.describe_train().startswith("900 rows, 3 features")


def test_script_reads_all_of_train_with_pandas(stored):
    store, dataset, tables = stored
    reading = script.reading(store.name, dataset.plan(), ROWS["train"], is_refit=False)
    names = {"pandas": pd, "features": ["f0", "f1", "f2"]}
    exec(f"{reading.definitions}rows = {reading.train}\nx = {reading.matrix}", names)
    assert names["x"].shape == (900, 3)
    assert names["x"].sum() == pytest.approx(tables["train"][:, :3].sum())


def test_data_is_not_stored_once_a_file_of_it_is_gone(stored):
    store, dataset, _ = stored
    plan = dataset.plan()
    assert sets.are_stored(store, plan)
    if plan.parts:
        part = parts.read_listing(store, plan.parts.folder).sets["test"][0]
        store.remove(parts.key(plan.parts.folder, part.name))
    else:
        store.remove(matrices.key(plan.test))
    assert not sets.are_stored(store, plan)


def test_plainest_rows_are_written_in_the_newest_format():
    file = io.BytesIO()
    matrices.write(Matrix(np.ones((2, 1)), np.ones(2)), file)
    assert parquet.read_schema(file).metadata[b"coord_format"] == b"4"


def test_outcome_of_a_tables_job_in_format_1_chose_no_keys(request, tmp_path):
    [folder] = (request.path.parents[1] / "fixtures/table-job-2/data").iterdir()
    outcome = json.loads((folder / "encoded.json").read_text())
    del outcome["chosen"]
    store = Store(str(tmp_path))
    store.write(Encoded.key(folder.name), json.dumps(outcome | {"format": 1}).encode())
    read = Encoded.read(store, folder.name)
    assert (read.format, read.chosen) == (2, {})
