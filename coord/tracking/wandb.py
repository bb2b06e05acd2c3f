"""Weights & Biases: a run for the study, with a step for each job."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from coord.errors import CoordError
from coord.schema import Config
from coord.tracking import Row, flat

MOST_DELETED = 20  # Runs of one study.
# wandb retries a refused id for this long, and a tracker that is silent for 30 s is left.
START_SECONDS = 20


def _first_that_starts(start: Callable[..., Any], key: str) -> Any:
    """Start or resume a run. W&B refuses a deleted run's id for good, so the next one is tried."""
    from wandb.errors import CommError

    ids = [key, *(f"{key}-{count}" for count in range(2, MOST_DELETED + 2))]
    for one in ids[:-1]:
        try:
            return start(id=one)
        except CommError as error:
            if "deleted" not in str(error):
                raise
    return start(id=ids[-1])


class Tracker:
    def __init__(self, options: Config, folder: Path) -> None:
        self._options, self._folder = options, folder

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
        self._run = _first_that_starts(start, f"{info['study']}-{round(info['submitted'] * 1000)}")
        self._step, self._sent = 0, self._run.step

    def on_job(self, row: Row) -> None:
        if self._step >= self._sent:
            keys = "trial", "budget", "state", "value", "rounds", "cpu_seconds"
            values = {key: row[key] for key in keys if row[key] is not None}
            config = {f"config/{name}": value for name, value in row["config"].items()}
            self._run.log(values | flat(row["metrics"]) | config, step=self._step, commit=True)
        self._step += 1

    def on_end(self, info: Row) -> None:
        if best := info["best"]:
            about = {key: best[key] for key in ("trial", "value", "config")} | flat(best["metrics"])
            self._run.summary.update({f"best/{name}": value for name, value in about.items()})
        self._run.finish(exit_code=int(info["state"] == "failed"))
