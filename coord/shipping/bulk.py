"""Predict a folder of tables: a Parquet file for each of its files, here or on the pool."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
from pyarrow import parquet

from coord.data.large.orders import Predict
from coord.data.large.passes import Answer, Desk, Passes
from coord.data.large.sources import Source
from coord.model import Model, load_model
from coord.schema import Config
from coord.schema.spec import Format
from coord.storage import parts


def name(place: int) -> str:
    """Of the file for that one of the table's. They sort as the table's rows do."""
    return f"part-{place:06}.parquet"


def write(batches: Iterable[pa.Table], sink: IO[bytes]) -> int:
    rest = iter(batches)
    first, count = next(rest), 0
    with parquet.ParquetWriter(sink, first.schema) as writer:
        for batch in chain([first], rest):
            writer.write_table(batch)
            count += len(batch)
    return count


def predictions(
    model: Model, source: Source, written: Format, options: Config
) -> Iterator[pa.Table]:
    with source.on_disk() as file:
        yield from model.predict_batches(file, False, written, **options)


def predict(order: Predict, passes: Passes) -> int:
    """Into the job's folder. Returns the rows."""
    one = partial(_predict_one, passes.desk, order)
    answers = passes.run("predict", "Predicting", one, len(order.sources))
    return sum(answer["rows"][0].as_py() for answer in answers)


def _predict_one(desk: Desk, order: Predict, place: int) -> Answer:
    model = _model(desk, tuple(order.model))
    batches = predictions(model, order.sources[place], order.written, order.options)
    with desk.store.writing(parts.key(desk.folder, name(place))) as sink:
        return {"rows": pa.array([write(batches, sink)])}


@lru_cache(1)
def _model(desk: Desk, names: tuple[str, ...]) -> Model:
    with tempfile.TemporaryDirectory(prefix="coord-") as folder:
        for one in names:
            content = desk.store.read(parts.key(desk.folder, f"model/{one}"))
            Path(folder, Path(one).name).write_bytes(content)
        return load_model(folder, threads=1)
