"""MLflow: a run for the study, with a child run for each job."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from coord.backend import Replay
from coord.data import encoded_data
from coord.errors import CoordError, InputError
from coord.local.link import Link
from coord.model import load_model
from coord.outputs import folder, packages
from coord.schema import Config
from coord.schema.templates import text
from coord.tracking import Row, flat, run_key

SQLITE = "sqlite:///"
# The most characters that MLflow takes.
LONGEST_NAME = 250
LONGEST_TAG = 5000
LONGEST_PARAMETER = 6000

_STATUS = {"finished": "FINISHED", "done": "FINISHED", "failed": "FAILED"}
# MLflow takes only some characters in a name, and none that reads as a path upwards.
_REFUSED_IN_NAMES = re.compile(r"[^\w\-. /]|^[./]|[./]$|(?<=[./])[./]")


class Tracker:
    def __init__(self, options: Config, folder: Path) -> None:
        self._options = options
        self._folder = folder

    def on_start(self, info: Row) -> None:
        try:
            from mlflow import MlflowClient
        except ImportError:
            raise CoordError("Install coord with its extra: pip install '.[mlflow]'") from None
        uri = self._uri()
        self._client = MlflowClient(uri)
        self._experiment = self._open_experiment(uri)
        self._run = self._open_run(info)
        children = self._runs(f"tags.`mlflow.parentRunId` = '{self._run}'")
        whole = [child for child in children if child.info.status != "RUNNING"]
        self._sent = {child.data.tags.get("coord.job") for child in whole}

    def on_job(self, row: Row) -> None:
        key = _job_key(row)
        if key in self._sent:
            return
        name = f"trial {row['trial']}, budget {row['budget']}"
        params = row["config"] | {"trial": row["trial"], "budget": row["budget"]}
        if row.get("fold") is not None:
            name += f", fold {row['fold']}"
            params["fold"] = row["fold"]
        tags = {"mlflow.parentRunId": self._run, "coord.job": key}
        for field in "worker", "origin", "error":
            if row[field]:
                tags[f"coord.{field}"] = str(row[field])
        metrics = flat(row["metrics"]) | {"cpu_seconds": row["cpu_seconds"]}
        if row["state"] == "done":
            metrics["value"] = row["value"]
        run = self._create_run(name, row["started"], tags)
        self._log(run, metrics, params, row["budget"], row["finished"])
        self._client.set_terminated(run, _STATUS[row["state"]], _milliseconds(row["finished"]))

    def on_end(self, info: Row) -> None:
        best = info["best"]
        if best:
            metrics = {"value": best["value"], **flat(best["metrics"])}
            named = {f"best/{name}": value for name, value in metrics.items()}
            self._log(self._run, named, {}, info["counts"]["done"], info["submitted"])
            # A tag, since a parameter cannot change and the best trial can.
            config = text(best["config"])[:LONGEST_TAG]
            self._client.set_tag(self._run, "coord.best_config", config)
        self._client.set_terminated(self._run, _STATUS.get(info["state"], "KILLED"))
        if info["state"] == "finished" and info["task"]:
            self._log_model(info["study"])

    def _uri(self) -> str:
        """Return where the runs go. A path is relative to the study's file."""
        default = f"{SQLITE}mlflow.db"
        uri = self._options.get("uri") or os.environ.get("MLFLOW_TRACKING_URI") or default
        if uri.startswith(SQLITE):
            return f"{SQLITE}{self._folder / uri.removeprefix(SQLITE)}"
        is_path = ":" not in uri and uri != "databricks"
        if is_path:
            uri = (self._folder / Path(uri).expanduser()).as_uri()
        if uri.startswith("file:"):  # MLflow wants this said, now that it prefers SQL.
            os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
        return uri

    def _open_experiment(self, uri: str) -> str:
        """Return the experiment's id, and create it if it is new."""
        name = self._options["experiment"]
        experiment = self._client.get_experiment_by_name(name)
        if experiment:
            return str(experiment.experiment_id)
        artifacts = None
        if uri.startswith(SQLITE):  # MLflow would put them under whatever folder it runs in.
            artifacts = (Path(uri.removeprefix(SQLITE)).parent / "mlruns").as_uri()
        return str(self._client.create_experiment(name, artifacts))

    def _open_run(self, info: Row) -> str:
        """Return the id of the study's run, and create it if it is new."""
        key = run_key(info)
        runs = self._runs(f"tags.`coord.run` = '{key}'")
        if runs:
            return str(runs[0].info.run_id)
        tags = {"coord.run": key, "coord.study": info["study"]}
        if info["comment"]:
            tags["mlflow.note.content"] = info["comment"]
        if info["provenance"] and info["provenance"]["commit"]:
            tags["mlflow.source.git.commit"] = info["provenance"]["commit"]
        return self._create_run(info["name"] or info["study"], info["submitted"], tags)

    def _runs(self, condition: str) -> list[Any]:
        """Return the experiment's runs that meet the condition, from all pages."""
        runs: list[Any] = []
        token = None
        while True:
            page = self._client.search_runs([self._experiment], condition, page_token=token)
            runs += page
            token = page.token
            if not token:
                return runs

    def _create_run(self, name: str, started: float, tags: dict[str, str]) -> str:
        start = _milliseconds(started)
        run = self._client.create_run(self._experiment, start, tags, name[:LONGEST_NAME])
        return str(run.info.run_id)

    def _log_model(self, signature: str) -> None:
        """Log the model as runs:/RUN/model, or else a tag that says why no package can hold it."""
        with Link() as link, tempfile.TemporaryDirectory() as scratch:
            state = Replay(signature).catch_up(link.journal)
            out = Path(scratch, "model")
            model = load_model(folder.write(state, link.store, 0, None, Path(scratch, "study")))
            rows = encoded_data.validation(state.training_plan.training, link.store)
            try:
                packages.write(model, rows, "mlflow", out, state.settings.name or signature)
            except InputError as error:
                self._client.set_tag(self._run, "coord.no_model", str(error))
            else:
                self._client.log_artifacts(self._run, str(out), "model")

    def _log(self, run: str, metrics: Config, params: Config, step: int, time: float) -> None:
        from mlflow.entities import Metric, Param

        timestamp = _milliseconds(time)
        self._client.log_batch(
            run,
            [Metric(_name(key), value, timestamp, step) for key, value in metrics.items()],
            [Param(_name(key), text(value)[:LONGEST_PARAMETER]) for key, value in params.items()],
        )


def _job_key(row: Row) -> str:
    """Return what tells a job's run from the others of its study."""
    key = f"{row['trial']}-{row['budget']}-{row['state']}"
    if row.get("fold"):  # The first fold keeps the key that runs already logged have.
        key += f"-{row['fold']}"
    return key


def _name(key: str) -> str:
    return _REFUSED_IN_NAMES.sub("_", key)[:LONGEST_NAME]


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
