"""All use of xgboost_ray's private names for XGBoost. A test fails when a release moves one."""

from typing import Any

import ray
import xgboost
import xgboost_ray


def _start_tracker(workers: int) -> tuple[Any, dict[str, Any]]:
    tracker = xgboost.tracker.RabitTracker(workers, ray.util.get_node_ip_address(), sortby="task")
    tracker.start()
    return tracker, dict(tracker.worker_args())


def replace_tracker() -> None:
    """xgboost_ray's own calls an API that XGBoost 2.1 removed."""
    xgboost_ray.main._start_rabit_tracker = _start_tracker
    xgboost_ray.main._stop_rabit_tracker = lambda tracker: None  # It goes with its last reference.
