"""All use of Ray's private names, and its trainers'. A test fails when a release moves one."""

from typing import Any

UNUSED_STARTERS = "start_monitor", "start_api_server", "start_log_monitor"


def skip_unused_processes() -> None:
    """They are a third of a one-node Ray's start-up, and ray.init() has no switch for them."""
    from ray._private.node import Node

    for starter in UNUSED_STARTERS:
        setattr(Node, starter, lambda *_, **__: None)


def use_placement_group(library: Any, group: Any) -> None:
    """Its own group would be kept after a failure, and the next job would wait for it."""
    library.main._create_placement_group = lambda *_: group
