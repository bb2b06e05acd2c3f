"""Unchanged HpBandSter workers, on a real fleet."""

import shutil
import sys
from pathlib import Path

import Pyro4
import pytest
from hpbandster.core.result import logged_results_to_HBS_result

from coord.backend.journal import Replay
from tests.support.rig import Fleet, wait_for

pytestmark = pytest.mark.stack

CONFIGS = Path(__file__).parents[2] / "configs"
BY_ADDRESS = """
import sys, time
from hpbandster.core.worker import Worker

class Slow(Worker):
    def compute(self, config, budget, **_):
        time.sleep(600)

host, port = sys.argv[1:]
Slow("bowl", nameserver=host, nameserver_port=int(port), host=host, id="slow").run()
"""


def test_stock_workers_finish_a_study_while_one_is_killed_and_the_coordinator_restarts(tmp_path):
    with Fleet(tmp_path, COORD_LEASE_SECONDS="2") as fleet:
        fleet.redis()
        coordinator = fleet.coordinator()
        wait_for(fleet.journal.has_leader, "a leader")
        file = shutil.copy(CONFIGS / "hpbandster.json", tmp_path)
        info = fleet.json("submit", file, "--detach", "search.iterations=9")
        pyro, study = info["nameserver"], Replay(info["study"])
        assert (pyro["host"], pyro["run_id"]) == ("127.0.0.1", "bowl")
        assert f"nameserver_port {pyro['port']}" in info["waiting"]
        with Pyro4.Proxy(f"PYRO:Pyro.NameServer@127.0.0.1:{pyro['port']}") as proxy:
            proxy._pyroSerializer = "pickle"
            with pytest.raises(Pyro4.errors.CommunicationError, match="not accepted"):
                proxy.ping()

        doomed = fleet.spawn([sys.executable, "-c", BY_ADDRESS, pyro["host"], pyro["port"]])
        held = fleet.until(study, lambda state: state.running())[0].job.id
        fleet.spawn([sys.executable, CONFIGS / "bowl_worker.py", Path(pyro["credentials"]).parent])
        fleet.until(study, lambda state: state.counts()["done"] >= 3)
        doomed.kill()
        fleet.until(study, lambda state: state.jobs[held].result)
        coordinator.kill()
        assert not study.catch_up(fleet.journal).ended
        fleet.coordinator()
        state = fleet.ended(study)

        assert (state.phase, state.trials, state.counts()["failed"]) == ("finished", 45, 0)
        assert state.jobs[held].attempt == 2 and "slow" not in state.jobs[held].worker
        info = fleet.json("info", file)
        assert info["nameserver"] == pyro
        logged = logged_results_to_HBS_result(info["folder"])
        best = logged.get_incumbent_id()
        assert best[2] == info["best"]["trial"]
        assert logged.get_id2config_mapping()[best]["config"] == info["best"]["config"]
        assert len(logged.get_all_runs()) == state.counts()["done"]
