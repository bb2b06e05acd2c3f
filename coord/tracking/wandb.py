"""Weights & Biases: a run for the study, with a step for each job."""

from pathlib import Path

from coord.errors import CoordError
from coord.schema import Config
from coord.tracking import Row, flat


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
        self._run = wandb.init(
            **options,
            dir=folder,
            id=f"{info['study']}-{round(info['submitted'] * 1000)}",
            resume="allow",
            reinit="create_new",
            name=info["name"] or info["study"],
            notes=info["comment"],
            config={key: info[key] for key in ("study", "task", "metric", "provenance")},
            # This process trains nothing, so its load and its output would mislead.
            settings=wandb.Settings(console="off", x_disable_stats=True, x_disable_meta=True),
        )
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
