import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import samples
from tests.support.machines import Fleet, Machine

# Tests share the cores, and a thread that spins while it waits would starve its own partner.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads spin in every new process.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=10)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files that start processes go first, or one of them would end the run alone."""
    heavy = {item.path for item in items if item.get_closest_marker("stack")}
    items.sort(key=lambda item: item.path not in heavy)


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
def _stack(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("warm")) as machine:
        machine.run("up")
        yield machine
        machine.run("down")
        assert not machine.processes()


@pytest.fixture
def warm(_stack, tmp_path, monkeypatch):
    """A local stack that tests share, each from a folder of its own."""
    _stack.folder = tmp_path
    monkeypatch.setenv("COORD_HOME", _stack.env["COORD_HOME"])
    monkeypatch.chdir(tmp_path)
    return _stack


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """Each task's `data` section, on made-up tables."""
    folder = tmp_path_factory.mktemp("tables")
    return {task: samples.write(folder, task) for task in ("binary", "multiclass", "regression")}
