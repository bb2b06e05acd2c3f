import shutil
from contextlib import ExitStack

import pytest

from coord.backend import fleet
from coord.client import resolve
from coord.errors import InputError
from tests.support import trials
from workers import devices
from workers.service import Options, describe
from workers.slots import allocation


@pytest.mark.parametrize("cores", [1, 2, 3, 8, 12, 64, 100])
@pytest.mark.parametrize("options", [{}, {"slots": 1}, {"threads": 1}])
def test_slots_times_threads_fit_the_cores(cores, options):
    worker = describe(Options(**options), cores, 0)
    assert cores * 0.85 <= worker.slots * worker.threads <= cores


def allocated(slots, resources, needs, gpus=(), alone=False):
    """The slots that these jobs get, arriving one after another and all staying."""
    allocator = allocation.Allocator(allocation.slots(slots, list(gpus), [None] * slots), resources)
    with ExitStack() as stack:
        return [
            stack.enter_context(allocator.acquire(need, "", alone, iter([False, True]).__next__))
            for need in needs
        ]


def test_jobs_at_once_never_take_more_cores_than_there_are():
    slots = allocated(8, {"CPU": 4}, [{"CPU": 2}, {"CPU": 1}, {"CPU": 2}, {"CPU": 1}, {}])
    assert [slot is not None for slot in slots] == [True, True, False, True, True]


def test_job_takes_spare_cores_only_while_they_are_free():
    allocator = allocation.Allocator(allocation.slots(4, [], [None] * 4), {"CPU": 4})
    with (
        allocator.acquire({"CPU": 1}, "", False, bool, 3) as first,
        allocator.acquire({"CPU": 1}, "", False, bool, 3) as second,
    ):
        assert (first.taken, second.taken) == ({"CPU": 3}, {"CPU": 1})


@pytest.mark.parametrize(
    ("size", "threads", "spare"), [(1e5, 1, 0), (2e6, 1, 4), (1.6e8, 2, 8), (1e10, 8, 8)]
)
def test_larger_table_gets_more_threads(size, threads, spare):
    worker, need = (
        describe(Options(), 8, 0),
        fleet.Need(1, {}, "spread", frozenset(["lightgbm"]), int(size)),
    )
    assert (need.on(worker)["CPU"], need.capacity(worker)) == (threads, 8 // threads)
    assert (need.spare_threads(worker, 1), need.spare_threads(worker, None)) == (spare, 0)


def test_suspect_job_runs_alone():
    assert [slot is not None for slot in allocated(4, {}, [{}, {}], alone=True)] == [True, False]


@pytest.mark.parametrize(
    ("share", "expected"), [(1, ["3", "7", None, None]), (0.5, ["3", "7", "3", "7"])]
)
def test_each_job_gets_its_own_gpu_or_its_share(share, expected):
    slots = allocated(4, {"GPU": 2}, [{"GPU": share}] * 4, gpus=["3", "7"])
    assert [slot and slot.device for slot in slots] == expected


def test_gpus_come_from_cuda_visible_devices_or_nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2, 5")
    assert (devices.find(None), devices.find(1)) == (["2", "5"], ["2"])
    with pytest.raises(InputError, match=r"needs 3 GPU.* finds 2"):
        devices.find(3)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="nvidia-smi is not on PATH"):
        devices.find(None)
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert devices.find(None) == ["GPU-a", "GPU-b"]


def test_worker_offers_only_the_boosters_that_trained_on_every_device():
    good = {"xgboost": {"device": "cuda"}, "lightgbm": {"device_type": "cuda"}}
    assert devices.agree([good, good | {"lightgbm": "no"}]) == {"xgboost": {"device": "cuda"}}


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine may have a GPU")
def test_probe_sees_through_xgboosts_fallback_to_the_cpu():
    with pytest.raises(InputError, match="xgboost: it fell back to the CPU"):
        devices.agree([devices.probe()])


NODES = [{"CPU": 4}, {"CPU": 2}]


@pytest.mark.parametrize(
    ("resources", "cluster", "kind"),
    [
        ({"cpus": 2}, None, None),
        ({"cpus": 3}, None, "too large"),
        ({"actors": 3}, None, "too large"),
        ({"custom": {"licence": 1}}, None, "too large"),
        ({"gpus": 1, "pool": "cpu"}, None, "too large"),
        ({"gpus": 0.5}, None, "no worker"),
        ({"actors": 3, "cpus": 2}, NODES, None),
        ({"actors": 2, "cpus": 3}, NODES, "too large"),
        ({"actors": 3, "placement": "strict_spread"}, NODES, "too large"),
        ({"actors": 5, "placement": "strict_pack"}, NODES, "too large"),
    ],
)
def test_request_is_held_against_what_workers_have(tables, resources, cluster, kind):
    resolved = resolve({"data": tables["binary"], "resources": resources})
    worker = describe(Options(), 2, 0).model_copy(update={"cluster": cluster})
    obstacle = fleet.obstacle(resolved.plan, resolved.settings, [worker])
    assert (obstacle and obstacle.kind) == kind


def test_every_number_of_actors_in_the_space_must_fit(tables):
    space = {"actors": {"type": "int", "low": 1, "high": 2}}
    resources = {"actors": 2, "cpus": 4}
    resolved = resolve({"data": tables["binary"], "space": space, "resources": resources})
    worker = describe(Options(), 2, 0).model_copy(update={"cluster": [{"CPU": 8}]})
    assert "1 actor(s)" in fleet.obstacle(resolved.plan, resolved.settings, [worker]).message


def test_code_needs_a_worker_that_allows_it():
    resolved = resolve(trials.study("random", {}))
    strict, lenient = (describe(Options(allow_code=allow), 2, 0) for allow in (False, True))
    assert fleet.obstacle(resolved.plan, resolved.settings, [strict]).kind == "no permission"
    assert fleet.obstacle(resolved.plan, resolved.settings, [strict, lenient]) is None
