"""A study with the real scheduler, engines and store, in this process."""

from unittest import mock

import coord
from coord import boosters
from coord.client import resolve
from coord.outputs import folder
from coord.schema import BOOSTERS
from coord.storage import checkpoints
from coord.storage.store import Store
from coord.training import descent
from tests.support.virtual import Simulation
from workers import engines
from workers.assignment import Assignment, Orders

BOOSTED = "lightgbm", "xgboost", "catboost"
REGRESSORS = [name for name in BOOSTERS if "regression" in boosters.kind(name).objectives.by_task]
FEW_STEPS = 2  # For the network that boosting may start from, which would take half of the time.


class Studio:
    def __init__(self, tmp_path, spec, nets=False, steps=FEW_STEPS):
        self.steps = steps
        self.resolved, self.store = resolve(spec), Store(str(tmp_path / "store"))
        self.data, self.signature = self.resolved.dataset, self.resolved.plan.signature()
        self.data.upload(self.resolved.plan.training.data, self.store)
        kinds = boosters.installed() if nets else [*BOOSTED, *self.resolved.plan.needed_boosters]
        self.simulation = Simulation(2, self.train, boosters=kinds)
        self.simulation.now = 1

    def train(self, job):
        plan, folders = self.resolved.plan, (str(self.resolved.folder),)
        task = Assignment(self.signature, plan, job, 1, self.store.name, code_folders=folders)
        with mock.patch.object(descent, "STEPS", self.steps):
            return 1, engines.choose(task)(task, Orders()).result

    def run(self, trials):
        stop = self.resolved.settings.stop.model_copy(update={"trials": trials, "seconds": None})
        self.resolved = self.resolved.with_settings(stop=stop)
        scheduler = self.simulation.submit(self.resolved.plan, self.resolved.settings)
        while self.simulation.step():
            for job in scheduler.take_spent():
                self.store.remove(checkpoints.folder(self.signature, job))
        self.history = self.simulation.journals[self.signature]
        return scheduler.state, folder.write(scheduler.state, self.store, 0, self.history)


def tuned(tmp_path, data, model="lightgbm", **keys):
    """One trial over two rungs. Gives the study's handle, which reads its folder."""
    search = {"algorithm": "hyperband", "min_budget": 6, "max_budget": 18}
    step = "step_size" if model == "mlp" else "learning_rate"
    space = {step: {"type": "choice", "values": [0.01 if model == "mlp" else 0.1]}}
    spec = {"data": data, "model": model, "space": space, "search": search} | keys
    studio = Studio(tmp_path, spec, nets=True)
    state, path = studio.run(1)
    assert state.phase == "finished", state.ended
    study = coord.load_study(path)
    study.data = studio.data
    return study
