"""Weights & Biases: a run for the study, with a step for each job."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from coord.errors import CoordError
from coord.schema import Config
from coord.tracking import Row, flat, run_key

MOST_DELETED = 20  # Runs of one study.
# wandb retries a refused id for this long, and a tracker that is silent for 30 s is left.
START_SECONDS = 20
LOGGED_KEYS = "trial", "fold", "budget", "state", "value", "rounds", "cpu_seconds"


def _start_run(start: Callable[..., Any], key: str) -> Any:
    """Start or resume a run. W&B refuses a deleted run's id for good, so the next one is tried."""
    from wandb.errors import CommError

    ids = [key, *(f"{key}-{count}" for count in range(2, MOST_DELETED + 2))]
    for run_id in ids[:-1]:
        try:
            return start(id=run_id)
        except CommError as error:
            if "deleted" not in str(error):
                raise
    return start(id=ids[-1])


class Tracker:
    def __init__(self, options: Config, folder: Path) -> None:
        self._options = options
        self._folder = folder

    def on_start(self, info: Row) -> None:
        try:
            import wandb
        except ImportError:
            raise CoordError("Install coord with its extra: pip install '.[wandb]'") from None
        options = dict(self._options)
        folder = self._folder / Path(options.pop("dir", ".")).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        start = partial(
            wandb.init,
            **options,
            dir=folder,
            resume="allow",
            reinit="create_new",
            name=info["name"] or info["study"],
            notes=info["comment"],
            config={key: info[key] for key in ("study", "task", "metric", "provenance")},
            # This process trains nothing, so its load and its output would mislead.
            settings=wandb.Settings(
                console="off", x_disable_stats=True, x_disable_meta=True, init_timeout=START_SECONDS
            ),
        )
        self._run = _start_run(start, run_key(info))
        self._steps_sent = self._run.step  # By earlier submits.
        self._step = 0

    def on_job(self, row: Row) -> None:
        if self._step >= self._steps_sent:
            values = {key: row[key] for key in LOGGED_KEYS if row.get(key) is not None}
            config = {f"config/{name}": value for name, value in row["config"].items()}
            self._run.log(values | flat(row["metrics"]) | config, step=self._step, commit=True)
        self._step += 1

    def on_end(self, info: Row) -> None:
        best = info["best"]
        if best:
            values = {key: best[key] for key in ("trial", "value", "config")}
            values |= flat(best["metrics"])
            self._run.summary.update({f"best/{name}": value for name, value in values.items()})
        self._run.finish(exit_code=1 if info["state"] == "failed" else 0)
