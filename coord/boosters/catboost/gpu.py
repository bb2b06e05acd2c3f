"""Find out whether CatBoost trains on this process's GPU."""

import catboost

from coord.boosters.catboost.models import Snapshot
from coord.boosters.catboost.training import bin, train_to
from coord.boosters.probing import brief, probe_table
from coord.schema import Config


def probe_gpu(share: float = 1) -> Config | str:
    """Train two chunks with a category, which is all that a job asks of the device."""
    # Left alone, it takes nearly all of the card's memory, however small the table.
    device: Config = {"task_type": "GPU", "devices": "0", "gpu_ram_part": 0.9 * share}
    options = device | {"learning_rate": 0.1, "random_seed": 0, "logging_level": "Silent"}
    training, rows = probe_table()
    try:
        train = bin(training, device, [rows], threads=1).train
        _, content = train_to(2, options, train, None)
        train_to(4, options, train, Snapshot(content, 2, ""))
    except catboost.CatBoostError as error:
        return brief(error)
    return device
