"""Predict a folder of tables: a Parquet file for each of its files, here or on the pool."""

import tempfile
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
from pyarrow import parquet

from coord.data.large.orders import Predict
from coord.data.large.passes import Answer, Desk, Passes
from coord.model import Model, load_model
from coord.storage import parts


def file_name(place: int) -> str:
    """Name the predictions for one of the table's files. The names sort as its rows do."""
    return f"part-{place:06}.parquet"


def model_key(folder: str, name: str) -> str:
    """Return the key at which the workers find one of the model's files."""
    return parts.key(folder, f"model/{name}")


def write_parquet(batches: Iterator[pa.Table], sink: IO[bytes]) -> int:
    """Write the batches, of which there is at least one, and return their rows."""
    first = next(batches)
    rows = 0
    with parquet.ParquetWriter(sink, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)
            rows += len(batch)
    return rows


def predict_file(model: Model, order: Predict, place: int, sink: IO[bytes]) -> int:
    """Write the predictions for one of the order's files, and return its rows."""
    with order.sources[place].on_disk() as file:
        batches = model.predict_batches(file, False, order.written, **order.options)
        return write_parquet(batches, sink)


def predict(order: Predict, passes: Passes) -> int:
    """Predict every file into the job's folder, and return the rows."""
    predict_piece = partial(_predict_piece, passes.desk, order)
    answers = passes.run("predict", "Predicting", predict_piece, len(order.sources))
    return sum(answer["rows"][0].as_py() for answer in answers)


def _predict_piece(desk: Desk, order: Predict, place: int) -> Answer:
    model = _model(desk, tuple(order.model))
    with desk.store.writing(parts.key(desk.folder, file_name(place))) as sink:
        rows = predict_file(model, order, place, sink)
    return {"rows": pa.array([rows])}


@lru_cache(1)
def _model(desk: Desk, names: tuple[str, ...]) -> Model:
    with tempfile.TemporaryDirectory(prefix="coord-") as folder:
        for name in names:
            content = desk.store.read(model_key(desk.folder, name))
            Path(folder, Path(name).name).write_bytes(content)
        return load_model(folder, threads=1)
