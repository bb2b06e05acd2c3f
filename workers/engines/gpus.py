"""Whether a job's table lets it use its worker's GPU. `boosters.for_job` asks its parameters."""

from functools import lru_cache

from coord import boosters
from coord.data.encoding import Encoding
from coord.schema import BoosterName, ByBooster
from workers.assignment import TrainingTask
from workers.engines import data


def usable(task: TrainingTask) -> ByBooster:
    """Return the parameters for the GPU, unless the job's kind would fail there."""
    name, _ = task.plan.training.choose(task.job.config)
    if name not in task.devices:
        return {}
    obstacle = _obstacle(task, name)
    if obstacle:
        print(f"On a GPU, {name} cannot take {obstacle}. This job uses the CPU.", flush=True)
        return {}
    return task.devices


def _obstacle(task: TrainingTask, name: BoosterName) -> str | None:
    kind, table = boosters.kind(name), task.plan.training.data
    assert kind.gpu
    if task.actors > 1 and not (kind.actors and kind.actors.on_gpus):
        return "several actors"
    if task.is_tight and not kind.gpu.spills:
        return "more rows than fit in memory"
    most = kind.gpu.most_categories
    if most and table.categorical and _most_categories(task.store, table.encoding_key) > most:
        return f"a column of over {most} categories"
    return None


@lru_cache(data.STUDIES_KEPT)
def _most_categories(store: str, key: str) -> int:
    encoding = Encoding.model_validate_json(data.store_at(store).read(key))
    return max(len(column.categories or ()) for column in encoding.features)
