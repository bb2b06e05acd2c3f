from types import SimpleNamespace

import pytest

from coord.slurm import queue, units
from coord.slurm.scaling import Scaler


def pool(running, pending=0, busy=None, parallel=None):
    """Workers of two slots, and one study that has `busy` of those."""
    jobs = [queue.Job(id=str(n), pool="cpu", state="", reason="") for n in range(running + pending)]
    workers = [SimpleNamespace(name=f"slurm{n}-ab@node", slots=2) for n in range(running)]
    taken = [SimpleNamespace(worker=workers[n // 2].name) for n in range(busy or 0)]
    settings = SimpleNamespace(max_parallel=parallel)
    study = SimpleNamespace(running=lambda: taken, stopping=None, settings=settings)
    return jobs, workers, [] if busy is None else [study]


@pytest.mark.parametrize(
    ("seen", "more"),
    [
        (pool(0), 0),
        (pool(0, busy=0), 1),
        (pool(0, pending=1, busy=0), 0),
        (pool(2, busy=4), 2),
        (pool(2, busy=3), 0),
        (pool(4, busy=8), 1),
        (pool(5, busy=10), 0),
        (pool(2, busy=4, parallel=4), 0),
        (pool(2, busy=4, parallel=5), 1),
    ],
)
def test_full_pool_doubles_up_to_the_ceiling(seen, more):
    assert Scaler(5, 30).decide(*seen, now=0) == (more, [])


def test_idle_worker_goes_after_its_time_and_a_pending_one_with_the_last_study():
    scaler = Scaler(5, 30)
    assert [scaler.decide(*pool(2, busy=1), now)[1] for now in (0, 29, 30)] == [[], [], ["1"]]
    assert [scaler.decide(*pool(1, pending=2), now)[1] for now in (40, 60)] == [
        ["1", "2"],
        ["0", "1", "2"],
    ]


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("4h", 240), ("2d", 2880), ("30:01", 31), ("4:00:00", 240), ("1-2", 1560)],
)
def test_time_is_read_as_slurm_reads_it(text, minutes):
    assert units.minutes(text) == minutes


def test_launch_needs_slurm(machine):
    assert "sbatch is not on PATH" in machine.run("launch", status=2, PATH="").stderr
