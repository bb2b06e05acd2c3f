"""All use of xgboost_ray's private names. A test fails when a release moves one."""

from typing import Any

import xgboost
from xgboost_ray import main
from xgboost_ray.callback import DistributedCallback
from xgboost_ray.session import get_actor_rank

from coord.schema import Config


def adapt_driver(group: Any) -> None:
    """Give xgboost_ray a placement group, and today's tracker.

    Its own group always spreads, and outlives a failure. XGBoost 2.1 broke its tracker.
    """
    main._create_placement_group = lambda *_: group
    main._start_rabit_tracker = _start_tracker
    main._stop_rabit_tracker = lambda tracker: None  # It frees itself with its last reference.


def _start_tracker(actors: int) -> tuple[Any, Config]:
    tracker = xgboost.tracker.RabitTracker(actors, main.get_node_ip_address(), sortby="task")
    tracker.start()
    return tracker, dict(tracker.worker_args())


class AdaptActor(DistributedCallback):
    def on_init(self, actor: Any, *_: Any, **__: Any) -> None:
        main._RabitContext = _context  # xgboost_ray's own drops the path of pip's NCCL.
        # The slot writes the checkpoints. The library's first would take seconds to receive.
        actor._save_checkpoint_callback = xgboost.callback.TrainingCallback


def _context(actor_id: str, meeting: Config) -> xgboost.collective.CommunicatorContext:
    return xgboost.collective.CommunicatorContext(**meeting, dmlc_task_id=f"{get_actor_rank():06}")
