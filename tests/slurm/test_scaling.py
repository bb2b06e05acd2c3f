from types import SimpleNamespace

import pytest

from coord.slurm import batch, queue, units
from coord.slurm.scaling import Scaler


def pool(running, wanted, pending=0, busy=None):
    """Workers, of which the first `busy` have a job."""
    jobs = [queue.Job(id=str(n), pool="cpu", state="", reason="") for n in range(running + pending)]
    workers = [SimpleNamespace(name=f"slurm{n}-ab@node") for n in range(running)]
    return jobs, workers, {worker.name for worker in workers[:busy]}, wanted


@pytest.mark.parametrize(
    ("seen", "more"),
    [
        (pool(0, 0), 0),
        (pool(0, 1), 1),
        (pool(0, 1, pending=1), 0),
        (pool(2, 4), 2),
        (pool(4, 8), 1),
    ],
)
def test_pool_grows_to_what_is_wanted_up_to_the_ceiling(seen, more):
    assert Scaler(5, 30).decide(*seen, now=0) == (more, [])


def test_idle_worker_goes_after_its_time_and_a_pending_one_with_the_last_study():
    scaler = Scaler(5, 30)
    assert [scaler.decide(*pool(2, 1, busy=1), now)[1] for now in (0, 29, 30)] == [[], [], ["1"]]
    assert [scaler.decide(*pool(1, 0, pending=2, busy=0), now)[1] for now in (40, 60)] == [
        ["1", "2"],
        ["0", "1", "2"],
    ]


@pytest.mark.parametrize(
    "given", [{"SLURM_MEM_PER_NODE": 8000}, {"SLURM_MEM_PER_CPU": 2000, "SLURM_CPUS_ON_NODE": 4}]
)
def test_worker_knows_its_jobs_memory(monkeypatch, given):
    for name, value in given.items():
        monkeypatch.setenv(name, str(value))
    assert float(batch._confined_environment()["COORD_MEMORY_GB"]) == pytest.approx(7.13, abs=0.01)


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("4h", 240), ("2d", 2880), ("30:01", 31), ("4:00:00", 240), ("1-2", 1560)],
)
def test_time_is_read_as_slurm_reads_it(text, minutes):
    assert units.minutes(text) == minutes


def test_launch_needs_slurm(machine):
    assert "sbatch is not on PATH" in machine.run("launch", status=2, PATH="").stderr
