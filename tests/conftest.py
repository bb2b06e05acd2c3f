"""What every test shares: its environment, its place in the order, and the stacks and tables."""

import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import samples
from tests.support.machines import Fleet, Machine

# Tests share the cores, and a thread that spins while it waits would starve its own partner.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads spin in every new process.
os.environ.setdefault("RAY_worker_niceness", "0")  # Or the tests beside them starve Ray's actors.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=10)
settings.load_profile("seeded")


def pytest_collection():
    """Hold off the garbage collector, which would go over the libraries again and again."""
    gc.disable()


def pytest_collection_finish():
    gc.freeze()  # What has been imported stays, so no later collection need look at it.
    gc.enable()


def pytest_collection_modifyitems(items):
    """Put the files in an order that keeps the cores busy to the end.

    The files that start their own processes are the longest, and go first. Those that share the
    warm stack come late, since it costs CPU time even while idle. The quick ones fill the gaps.
    """
    warm = {item.path for item in items if "warm" in item.fixturenames}
    cold = {item.path for item in items if item.get_closest_marker("stack")} - warm
    slow = {item.path for item in items if item.get_closest_marker("slow")} - warm

    def turn(item):
        groups = cold, slow, warm
        return next((n for n, paths in enumerate(groups) if item.path in paths), len(groups))

    items.sort(key=turn)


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
    """Give a local stack that tests share, each from a folder of its own."""
    _stack.folder = tmp_path
    monkeypatch.setenv("COORD_HOME", _stack.env["COORD_HOME"])
    monkeypatch.chdir(tmp_path)
    return _stack


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """Give each task's `data` section, on made-up tables."""
    folder = tmp_path_factory.mktemp("tables")
    return {task: samples.write(folder, task) for task in ("binary", "multiclass", "regression")}
