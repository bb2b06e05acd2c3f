"""`coord worker` and the local stack start this, with its options as one JSON argument."""

import logging
import os
import shutil
import signal
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads: the cores belong to the boosters.

from coord.base import environment, logs
from coord.errors import CoordError, InputError
from coord.local import reaper
from coord.local.children import adopt_orphans, kill_descendants
from workers.service import Options, serve

log = logging.getLogger("workers")


def main(options: Options) -> int:
    logs.configure()
    adopt_orphans()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: sys.exit(0))
    scratch = Path(options.scratch or environment.scratch_folder())
    cleaner = reaper.start("" if options.scratch else str(scratch))
    try:
        serve(options, scratch)
    except CoordError as error:
        print(error, file=sys.stderr)
        if not (options.optional and isinstance(error, InputError)):
            return error.exit_status
        kill_descendants(spare=[cleaner.pid])
        log.warning("This worker is --optional, so it stays up and takes no jobs.")
        signal.pause()
    except SystemExit:
        pass
    except Exception:
        log.exception("This worker broke.")
        return 1
    finally:
        kill_descendants()
        if not options.scratch:
            shutil.rmtree(scratch, ignore_errors=True)
    return 0


if __name__ == "__main__":
    # Ray's exit handlers would wait for the processes that were just killed.
    os._exit(main(Options.model_validate_json(sys.argv[1])))
