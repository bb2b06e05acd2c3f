"""Connect the actors that train one LightGBM model together."""

from typing import Any

from coord.boosters.lightgbm import compat
from coord.schema import Config

SILENT_MINUTES = 120  # An actor may wait this long for the others' bins.


def meeting(host: str, actors: list[tuple[str, int]]) -> tuple[Config, Any]:
    return {"actors": actors}, None


def connect(meeting: Config, rank: int) -> Config:
    actors = meeting["actors"]
    machines = ",".join(f"{host}:{port}" for host, port in actors)
    _, own_port = actors[rank]
    compat.join_network(machines, own_port, SILENT_MINUTES, len(actors))
    return {"tree_learner": "data", "num_machines": len(actors)}
