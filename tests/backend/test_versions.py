import lightgbm
import xgboost

from coord import boosters
from coord.backend import fleet


def worker(name, **versions):
    about = {"pool": "cpu", "host": "", "pid": 1, "slots": 1, "threads": 1, "resources": {}}
    return fleet.Worker(name=name, versions=versions, **about)


def test_versions_are_the_libraries_own():
    found = boosters.versions()
    assert (found["lightgbm"], found["xgboost"]) == (lightgbm.__version__, xgboost.__version__)


def test_fleet_with_two_versions_of_a_booster_is_noticed():
    workers = [worker("a", xgboost="3.2.0"), worker("earlier"), worker("b", xgboost="3.5.0")]
    said = fleet.mixed_versions("xgboost", "3.2.0", workers)
    assert said.startswith("xgboost is 3.2.0 here, 3.5.0 on b.")
    assert not fleet.mixed_versions("xgboost", "3.2.0", workers[:2])
    assert not fleet.mixed_versions("lightgbm", "4.7.0", workers)
