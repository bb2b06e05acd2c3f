"""What the parts of the shipping benchmark share."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

import coord
from benchmarks import tables
from coord.estimators import warmth

PEERS = Path(__file__).with_name("peers.py")


def files(table: tables.Table) -> tuple[str, str]:
    """Return the files to train and test on. Train has valid too, since each tool splits it."""
    path = Path(f"{table.name}.csv").absolute()
    if not path.exists():
        both = pd.concat(pd.read_csv(table.data[part]) for part in ("train", "valid"))
        both.to_csv(path, index=False)
    return str(path), table.data["test"]


def fitted(table: tables.Table, seconds: float, data: dict | None = None, **keys) -> coord.Study:
    train, test = files(table)
    data = {"train": train, "test": test, "label": table.label, "split": table.split} | (data or {})
    study = {"data": data, "task": table.task, "stop": {"seconds": seconds}} | keys
    warmth.hold()
    return coord.submit(study).wait()


def peer(python: str, *arguments: object) -> Any:
    """Run one of peers.py's functions with another environment's Python."""
    command = [python, "-P", PEERS, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "COORD_HOME": folder}
        env.pop("PYTHONPATH", None)
        done = subprocess.run(command, stdout=subprocess.PIPE, cwd=folder, env=env, check=True)
    return json.loads(done.stdout.splitlines()[-1])
