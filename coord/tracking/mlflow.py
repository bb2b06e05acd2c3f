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
from coord.tracking import Row, flat

_STATUS = {"finished": "FINISHED", "done": "FINISHED", "failed": "FAILED"}


class Tracker:
    def __init__(self, options: Config, folder: Path) -> None:
        self._options, self._folder = options, folder

    def on_start(self, info: Row) -> None:
        try:
            from mlflow import MlflowClient, entities
        except ImportError:
            raise CoordError("Install coord with its extra: pip install '.[mlflow]'") from None
        self._entities, self._client, self._info = entities, MlflowClient(self._uri()), info
        name = self._options["experiment"]
        found = self._client.get_experiment_by_name(name)
        self._experiment = (
            found.experiment_id
            if found
            else self._client.create_experiment(name, self._artifacts())
        )
        # A study that was replaced has the same signature, and is another run.
        key = f"{info['study']}-{round(info['submitted'] * 1000)}"
        if runs := self._runs(f"tags.`coord.run` = '{key}'"):
            self._run = runs[0].info.run_id
        else:
            tags = {"coord.run": key, "coord.study": info["study"]}
            tags |= {"mlflow.note.content": info["comment"]} if info["comment"] else {}
            commit = (info["provenance"] or {}).get("commit")
            tags |= {"mlflow.source.git.commit": commit} if commit else {}
            self._run = self._create(info["name"] or info["study"], info["submitted"], tags)
        children = self._runs(f"tags.`mlflow.parentRunId` = '{self._run}'")
        self._sent = {r.data.tags.get("coord.job") for r in children if r.info.status != "RUNNING"}

    def _uri(self) -> str:
        uri = self._options.get("uri") or os.environ.get("MLFLOW_TRACKING_URI")
        uri = uri or "sqlite:///mlflow.db"
        if uri.startswith("sqlite:///"):
            return f"sqlite:///{self._folder / uri.removeprefix('sqlite:///')}"
        is_path = ":" not in uri and uri != "databricks"
        if is_path or uri.startswith("file:"):  # MLflow wants this said, now that it prefers SQL.
            os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
        return (self._folder / Path(uri).expanduser()).as_uri() if is_path else uri

    def _artifacts(self) -> str | None:
        """Beside a local database. MLflow would put them under whatever folder it runs in."""
        path = (uri := self._uri()).removeprefix("sqlite:///")
        return None if path == uri else (Path(path).parent / "mlruns").as_uri()

    def _runs(self, condition: str) -> list[Any]:
        runs, token = list[Any](), None
        while True:
            page = self._client.search_runs([self._experiment], condition, page_token=token)
            runs, token = runs + list(page), page.token
            if not token:
                return runs

    def _create(self, name: str, started: float, tags: dict[str, str]) -> str:
        run = self._client.create_run(self._experiment, int(started * 1000), tags, name[:250])
        return str(run.info.run_id)

    def on_job(self, row: Row) -> None:
        key = f"{row['trial']}-{row['budget']}-{row['state']}"
        name = f"trial {row['trial']}, budget {row['budget']}"
        params = row["config"] | {"trial": row["trial"], "budget": row["budget"]}
        if row.get("fold") is not None:
            name += f", fold {row['fold']}"
            params["fold"] = row["fold"]
        if row.get("fold"):  # The first fold keeps the key that runs already logged have.
            key += f"-{row['fold']}"
        if key in self._sent:
            return
        tags = {"mlflow.parentRunId": self._run, "coord.job": key}
        tags |= {f"coord.{k}": str(row[k]) for k in ("worker", "origin", "error") if row[k]}
        run = self._create(name, row["started"], tags)
        metrics = flat(row["metrics"]) | {"cpu_seconds": row["cpu_seconds"]}
        metrics |= {"value": row["value"]} if row["state"] == "done" else {}
        self._log(run, metrics, params, row["budget"], row["finished"])
        self._client.set_terminated(run, _STATUS[row["state"]], int(row["finished"] * 1000))

    def on_end(self, info: Row) -> None:
        if best := info["best"]:
            metrics = {"value": best["value"], **flat(best["metrics"])}
            named = {f"best/{name}": value for name, value in metrics.items()}
            self._log(self._run, named, {}, info["counts"]["done"], info["submitted"])
            # Tags, since a parameter cannot change and the best trial can.
            self._client.set_tag(self._run, "coord.best_config", text(best["config"])[:5000])
        self._client.set_terminated(self._run, _STATUS.get(info["state"], "KILLED"))
        if info["state"] == "finished" and info["task"]:
            self._log_model(info["study"])

    def _log_model(self, signature: str) -> None:
        """As runs:/RUN/model. One that no package can hold gets a tag that says why."""
        with Link() as link, tempfile.TemporaryDirectory() as scratch:
            state, out = Replay(signature).catch_up(link.journal), Path(scratch, "model")
            model = load_model(folder.write(state, link.store, 0, None, Path(scratch, "study")))
            rows = encoded_data.validation(state.training_plan.training, link.store)
            try:
                packages.write(model, rows, "mlflow", out, state.settings.name or signature)
            except InputError as error:
                self._client.set_tag(self._run, "coord.no_model", str(error))
            else:
                self._client.log_artifacts(self._run, str(out), "model")

    def _log(self, run: str, metrics: Config, params: Config, step: int, at: float) -> None:
        Metric, Param = self._entities.Metric, self._entities.Param
        self._client.log_batch(
            run,
            [Metric(_key(name), value, int(at * 1000), step) for name, value in metrics.items()],
            [Param(_key(name), text(value)[:6000]) for name, value in params.items()],
        )


def _key(name: str) -> str:
    """MLflow takes only some characters, and no name that reads as a path upwards."""
    return re.sub(r"[^\w\-. /]|^[./]|[./]$|(?<=[./])[./]", "_", name)[:250]
