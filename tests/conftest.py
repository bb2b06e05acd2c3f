import os

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.rig import Fleet, Machine
from tests import samples

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("COORD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("COORD_HOME", str(tmp_path / "home"))


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as machine:
        yield machine


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """Each task's `data` section, on made-up tables."""
    folder = tmp_path_factory.mktemp("tables")
    return {task: samples.write(folder, task) for task in ("binary", "multiclass", "regression")}
