"""A tracker's own process. It has the user's credentials, and may hang or crash alone.

Its first line of input names the tracker and the studies. Complaints go to stdout.
"""

import json
import os
import signal
import sys
import threading
from importlib import import_module
from pathlib import Path

from coord.tracking.pump import Pump


def main() -> None:
    order = json.loads(sys.stdin.readline())
    stop = threading.Event()
    complaints = os.dup(1)
    os.dup2(2, 1)  # The libraries print too.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

    def complain(text: str) -> None:
        print(text, file=sys.stderr, flush=True)
        os.write(complaints, f"{text}\n".encode())

    def stop_with_parent() -> None:
        os.read(0, 1)
        stop.set()

    if not order["detached"]:
        threading.Thread(target=stop_with_parent, daemon=True).start()
    module = import_module(f"coord.tracking.{order['tracker']}")
    trackers = {}
    for study, (options, folder) in order["studies"].items():
        trackers[study] = module.Tracker(options, Path(folder))
    try:
        Pump(trackers, complain).run(stop)
    finally:
        os.killpg(0, signal.SIGKILL)  # With a hung call, and any service that it started.


# It kills its process group in the end, so it runs only as the leader of one.
if __name__ == "__main__" and os.getpgrp() == os.getpid():
    main()
