"""A large table on a real fleet: encoded with Ray Data, searched by rows and predicted."""

import json
import signal
import sys

import pandas as pd
import pytest

from coord.backend.journal import Replay
from tests.support import samples
from tests.support.machines import Fleet, without_pytorch
from tests.support.rig import COORD, wait_for

pytestmark = pytest.mark.stack

FILES, ROWS = 6, 1000
RAY_DATASET = """
import json, sys, pathlib, coord
from coord.base import environment
from workers import cluster
cluster.start(scratch := environment.scratch_folder(), {"CPU": 1}, None)
import ray.data, shutil
train = ray.data.read_parquet([f"train/{n}.parquet" for n in range(6)])
study = coord.submit({"data": {"train": train, "label": "y"}, "stop": {"trials": 1}}).wait()
json.dump(study.info(), open("info.json", "w"))
shutil.rmtree(scratch)
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    (folder / "train").mkdir()
    for place in range(FILES):
        samples.frame("binary", ROWS, place).to_parquet(folder / f"train/{place}.parquet")
    env = without_pytorch(folder)
    with Fleet(folder, COORD_LARGE_CELLS="15000", COORD_LEASE_SECONDS="3", **env) as fleet:
        fleet.redis()
        fleet.coordinator()
        yield fleet


def test_study_survives_kills_while_it_encodes_and_predicts_a_folder(pool):
    file = pool.write({"data": {"train": "train", "label": "y"}, "stop": {"trials": 3}})
    client, worker = pool.spawn([COORD, "submit", file]), pool.worker()
    store = pool.folder / "home/store"
    first = wait_for(lambda: next(store.glob("data/*/work/train-files-*"), None), "a piece")
    for process in client, worker:
        process.send_signal(signal.SIGKILL)
    written, [encoding] = first.stat().st_mtime_ns, map(Replay, pool.journal.names())
    pool.worker()
    wait_for(lambda: next(store.glob("data/*/work/labels-*"), None), "a later pass")
    assert first.stat().st_mtime_ns == written
    info = pool.json("submit", file)
    assert pool.ended(encoding).best.attempt == 2
    assert info["state"] == "finished" and info["rows"]["train"] == info["rows"]["used"] == 4800
    assert "went over its table" in pool.run("info", encoding.state.signature).stdout
    pool.run("predict", info["study"], "train", "--out", "many", "--keep", "age")
    pool.run("predict", info["study"], "train", "--out", "one.parquet", "--keep", "age")
    many, one = (pd.read_parquet(pool.folder / name) for name in ("many", "one.parquet"))
    assert len(list((pool.folder / "many").iterdir())) == FILES and len(one) == FILES * ROWS
    pd.testing.assert_frame_equal(many, one)
    assert len(pool.journal.names()) == 2
    pool.run("clean", encoding.state.signature, "--delete-models")
    assert list(store.glob("data/*/*.npy"))
    pool.run("clean", info["study"], "--delete-models")
    assert not list(store.glob("data/*"))


def test_ray_dataset_is_encoded_on_the_pool(pool):
    if not pool.roster.workers():
        pool.worker()
    assert not pool.spawn([sys.executable, "-c", RAY_DATASET]).wait(200), pool.logs
    info = json.loads((pool.folder / "info.json").read_text())
    assert info["rows"] == {"train": 4800, "used": 4800} and info["best"]["value"] < 0.45
    assert not list((pool.folder / "home/store").glob("frames/*"))
