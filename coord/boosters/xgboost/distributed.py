"""Connect the actors that train one XGBoost model together."""

from typing import Any

import xgboost

from coord.schema import Config


def meeting(host: str, actors: list[tuple[str, int]]) -> tuple[Config, Any]:
    tracker = xgboost.tracker.RabitTracker(len(actors), host, sortby="task")
    tracker.start()
    return dict(tracker.worker_args()), tracker


def connect(meeting: Config, rank: int) -> Config:
    xgboost.collective.init(**meeting, dmlc_task_id=f"{rank:06}")
    return {}
