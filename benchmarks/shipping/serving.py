"""A default model under load: `coord predict` on a long file, and `coord serve`."""

import argparse
import asyncio
import json
import time
from pathlib import Path
from typing import Any

import aiohttp
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

import coord
from benchmarks import tables
from benchmarks.shipping import peers, studies
from coord.estimators import warmth
from tests.support.rig import COORD, Machine, free_port, peak_memory

FILE_ROWS, GROUP_ROWS = (1_000_000, 10_000_000), 100_000
SERVED_SECONDS, CONNECTIONS = 60, 8


def _predicted(machine: Machine, folder: Path, x: pd.DataFrame, rows: int) -> str:
    group = pa.Table.from_pandas(x.sample(GROUP_ROWS, replace=True), preserve_index=False)
    path = machine.folder / "long.parquet"
    with parquet.ParquetWriter(path, group.schema) as writer:
        for _ in range(rows // GROUP_ROWS):
            writer.write_table(group)
    began, peak = time.perf_counter(), 0
    process = machine.spawn([COORD, "predict", folder, path, "--out", "out.parquet"])
    while process.poll() is None:
        peak = max(peak, peak_memory(process.pid))
        time.sleep(0.1)
    assert not process.returncode, machine.log(process)
    return f"{rows / (time.perf_counter() - began):,.0f} rows/s in {peak / 1e6:.0f} MB"


async def _requests(url: str, bodies: list[str]) -> str:
    statuses = []

    async def ask(session: aiohttp.ClientSession) -> None:
        while time.perf_counter() < deadline:
            async with session.post(url, data=bodies[len(statuses) % len(bodies)]) as answer:
                await answer.read()
                statuses.append(answer.status)

    async with aiohttp.ClientSession() as session:
        deadline = time.perf_counter() + SERVED_SECONDS
        await asyncio.gather(*(ask(session) for _ in range(CONNECTIONS)))
    errors = sum(status != 200 for status in statuses)
    return f"{len(statuses) / SERVED_SECONDS:,.0f} requests/s, {errors} errors"


def measure(table: tables.Table, options: argparse.Namespace) -> dict[str, Any]:
    folder = studies.fitted(table, options.seconds).folder
    warmth.release()
    model, x = coord.load_model(folder), pd.read_csv(table.data["test"]).drop(columns=table.label)
    figures: dict[str, Any] = {"DataFrame, rows/s": peers.rows_a_second(model.predict, x)}
    Path(table.name).mkdir()
    with Machine(Path(table.name).absolute()) as machine:
        for rows in FILE_ROWS:
            figures[f"{rows:,} rows"] = _predicted(machine, folder, x, rows)
        port = free_port()
        machine.spawn([COORD, "serve", folder, "--port", port])
        time.sleep(8)
        bodies = list(map(json.dumps, json.loads(x.to_json(orient="records"))))
        figures["serve"] = asyncio.run(_requests(f"http://127.0.0.1:{port}/predict", bodies))
    return figures
