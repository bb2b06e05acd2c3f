"""Hold each algorithm's suggestions to a space file, as its own tool reads that file."""

import json
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path

import ConfigSpace
from threadpoolctl import threadpool_limits

from coord.schema.record import Config
from coordinator.search import ALGORITHMS
from tests.support import problems

SEARCHING = [name for name in ALGORITHMS if name != "none"]


def judge(path: Path) -> Callable[[Config], None]:
    """A function that raises if a configuration breaks the space. It uses none of coord's code."""
    text = path.read_text()
    raw = None if path.suffix == ".pcs" else json.loads(text)
    if raw is None or "hyperparameters" in raw:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from ConfigSpace.read_and_write import pcs, pcs_new

            if raw is None:
                space = (pcs_new if " real " in text else pcs).read(text.splitlines())
            else:
                space = ConfigSpace.ConfigurationSpace.from_json(path)
        return lambda config: ConfigSpace.Configuration(space, config).check_valid_configuration()

    def check(config: Config) -> None:
        if isinstance(raw, list):
            allowed = {one["name"]: str(config[one["name"]]) in one["candidates"] for one in raw}
        else:
            allowed = {name: _obeys(config[name], **entry) for name, entry in raw.items()}
        if not all(allowed.values()) or allowed.keys() != config.keys():
            raise ValueError(f"{config} breaks {path}")

    return check


def _obeys(value: object, _type: str, _value: list) -> bool:
    if _type == "choice":
        return value in _value
    if _type == "randint":
        return type(value) is int and value in range(*_value)
    return _value[0] <= value <= _value[1]


def suggestions(path: Path, algorithm: str, count: int) -> list[Config]:
    def loss(config: Config, budget: int) -> float:
        parts = (zlib.crc32(f"{name}{value}".encode()) % 100 for name, value in config.items())
        return sum(parts) / len(config) + 1 / budget

    search = {"algorithm": algorithm, "min_budget": 1, "max_budget": 3}
    with threadpool_limits(1):
        jobs = problems.solve(str(path), loss, slots=4, search=search, stop={"trials": count})
    return [job.job.config for job in jobs if not job.job.parent]
