"""`coord worker` and the local stack start this, with its options as one JSON argument."""

import logging
import os
import shutil
import signal
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads: the cores belong to the boosters.

from coord.base import environment, imports, logs
from coord.errors import CoordError, InputError
from coord.local import reaper
from coord.local.children import adopt_orphans, kill_descendants
from workers.options import Options

log = logging.getLogger("workers")


def main(options: Options) -> int:
    """Run the worker, end all that it started, and return its exit status."""
    logs.configure()
    adopt_orphans()
    for stop_signal in signal.SIGTERM, signal.SIGINT:
        signal.signal(stop_signal, lambda *_: sys.exit(0))
    scratch = Path(options.scratch or environment.scratch_folder())
    folder_to_remove = None if options.is_in_local_stack else scratch
    reaper_process = reaper.start(folder_to_remove)
    try:
        _start_and_serve(options, scratch)
    except CoordError as error:
        print(error, file=sys.stderr)
        stays_up = options.optional and isinstance(error, InputError)
        if not stays_up:
            return error.exit_status
        kill_descendants(spare=[reaper_process.pid])
        log.warning("This worker is --optional, so it stays up and takes no jobs.")
        signal.pause()
    except SystemExit:
        pass  # A signal came before the worker was ready.
    except Exception:
        log.exception("This worker broke.")
        return 1
    finally:
        kill_descendants()
        if folder_to_remove:
            shutil.rmtree(folder_to_remove, ignore_errors=True)
    return 0


def _start_and_serve(options: Options, scratch: Path) -> None:
    with imports.collector_paused():
        from workers import node

        started_node = node.start(options, scratch)
        from workers import service  # It loads Redis and Celery while the slots start.

    service.serve(options, started_node)


if __name__ == "__main__":
    # Ray's exit handlers would wait for the processes that were just killed.
    os._exit(main(Options.model_validate_json(sys.argv[1])))
