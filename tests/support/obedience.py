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
    """Return a function that raises if a configuration breaks the space. It does not use coord."""
    if path.suffix == ".pcs" or "hyperparameters" in json.loads(path.read_text()):
        space = _read_by_configspace(path)
        return lambda config: ConfigSpace.Configuration(space, config).check_valid_configuration()
    entries = json.loads(path.read_text())

    def check(config: Config) -> None:
        if isinstance(entries, list):
            obeyed = {e["name"]: str(config[e["name"]]) in e["candidates"] for e in entries}
        else:
            obeyed = {name: _obeys(config[name], **entry) for name, entry in entries.items()}
        if not all(obeyed.values()) or obeyed.keys() != config.keys():
            raise ValueError(f"{config} breaks {path}")

    return check


def _read_by_configspace(path: Path) -> ConfigSpace.ConfigurationSpace:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from ConfigSpace.read_and_write import pcs, pcs_new

        if path.suffix != ".pcs":
            return ConfigSpace.ConfigurationSpace.from_json(path)
        text = path.read_text()
        reader = pcs_new if " real " in text else pcs
        return reader.read(text.splitlines())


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
