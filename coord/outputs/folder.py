"""The study folder: the resolved study, its results, the best parameters and the model."""

import fcntl
import os
from pathlib import Path
from typing import Any

from coord import boosters, model
from coord.base import documents, sheets
from coord.errors import CoordError
from coord.outputs import hpbandster_log, model_files, reproduction
from coord.schema import History
from coord.schema.plan import CommandPlan, FunctionPlan, Plan, Settings, TablePlan, TrainingPlan
from coord.state import StudyState, history, views
from coord.storage import Store, hashes, write_atomically

FORMAT = 1
SUMMARY = "summary.json"
CHECKPOINT = "checkpoint.zip"
BEST_PARAMS = "best_params.json"
_OPTIONAL_FILES = reproduction.FILE, CHECKPOINT, hashes.SUMS, model.INTERVALS, model.PROFILE


class NotWritten(CoordError):
    def __init__(self, problem: str, study: str = "STUDY") -> None:
        self.problem = problem
        super().__init__(
            f"{problem} The study is safe in its journal: fix that, then run `coord info {study}`."
        )


def write(
    state: StudyState,
    store: Store,
    now: float,
    events: History | None = None,
    folder: Path | None = None,
) -> Path:
    """Bring the folder up to date with the journal."""
    folder = folder or views.folder(state.signature)
    head = {"format": FORMAT, "revision": state.revision, "fingerprint": state.fingerprint}
    about = views.summary(state, now).model_dump() | {"folder": str(folder)}
    summary = documents.encoded(head | about)
    journal = history.dump(state.signature, events) if events else None
    if _is_current(folder, state, summary, journal):
        return folder
    files = {"study.json": documents.encoded(study_file(state)), "results.csv": _results(state)}
    files |= hpbandster_log.files(state)
    if journal:
        files[history.FILE] = journal
    files |= _best_files(state, store)
    files[SUMMARY] = summary  # It goes last: it says that the rest is there.
    try:
        _replace_files(folder, files)
    except OSError as error:
        raise NotWritten(f"Cannot write {folder}: {error.strerror}.", state.signature) from None
    return folder


def study_file(state: StudyState) -> dict[str, Any]:
    """Return a study file that, submitted, has the same signature."""
    plan, settings = state.plan, state.settings
    study = settings.model_dump(include={"name", "comment"}, exclude_none=True)
    if isinstance(plan, TablePlan):
        return study | {"data": settings.sources}
    if isinstance(plan, TrainingPlan):
        study["data"] = settings.sources
        study["model"] = list(plan.training.boosters)
        study["task"] = plan.training.task
        study["final"] = plan.final_keys()
    else:
        study["trial"] = _trial(plan, settings)
    search = plan.search.model_dump() | settings.model_dump(include={"iterations", "max_parallel"})
    search["forbid"] = plan.forbid or None
    search["start"] = plan.start_from or plan.start or None
    study |= {
        "metric": plan.metric,
        "direction": plan.direction,
        "params": plan.params,
        "space": {name: dim.model_dump(exclude_defaults=True) for name, dim in plan.space.items()},
        "search": {key: value for key, value in search.items() if value is not None},
        "stop": settings.stop.model_dump(exclude_none=True),
        "resources": settings.resources.model_dump(exclude_defaults=True),
    }
    if isinstance(plan, TrainingPlan) and plan.training.optional:
        del study["model"], study["space"]  # With either, those kinds would not join.
    return study


def _is_current(folder: Path, state: StudyState, summary: bytes, journal: bytes | None) -> bool:
    """Say whether the folder has all its files, and is as far as the study."""
    try:
        if (folder / SUMMARY).read_bytes() != summary:
            return False
        if journal and (folder / history.FILE).read_bytes() != journal:
            return False
    except OSError:
        return False
    names = ["study.json", "results.csv", history.FILE, *hpbandster_log.FILES]
    if state.model:
        if not model.is_whole(folder):
            return False
        names.append(BEST_PARAMS)
    return all((folder / name).exists() for name in names)


def _best_files(state: StudyState, store: Store) -> dict[str, bytes]:
    """Return the model and its parameters, or the best trial of a study that trains none."""
    if state.model and state.best:
        files = model_files.files(state, store)
        files[hashes.SUMS] = hashes.sums(files)
        files[BEST_PARAMS] = documents.encoded(model_files.trial_recipe(state, state.best).exported)
        if reproduction.is_possible(state):
            files[reproduction.FILE] = reproduction.script(state, store.name).encode()
        return files
    if not state.best or not state.best.result:
        return {}
    files = {BEST_PARAMS: documents.encoded(state.plan.params | state.best.job.config)}
    if state.best.result.model:
        files[CHECKPOINT] = store.read(state.best.result.model)
    return files


def _replace_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files in order, and delete those that only an earlier model had."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / model.LOCK).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, content in files.items():
            write_atomically(folder / name, content)
        members = [path.name for path in folder.glob("member-*")]
        for name in *members, *boosters.MODEL_FILES.values(), *_OPTIONAL_FILES:
            if name not in files:
                (folder / name).unlink(missing_ok=True)
        directory = os.open(folder, os.O_RDONLY)
        os.fsync(directory)  # Or a power cut could undo a name.
        os.close(directory)


def _trial(plan: Plan, settings: Settings) -> dict[str, Any]:
    if isinstance(plan, CommandPlan):
        reading = plan.command.metric.model_dump(exclude_none=True)
        return {"command": plan.command.arguments, "before": plan.command.before, "metric": reading}
    if isinstance(plan, FunctionPlan):
        return {"function": plan.function}
    return {"hpbandster": True, "run_id": settings.run_id}


def _results(state: StudyState) -> bytes:
    rows = []
    for row in views.dumped(views.rows(state)):
        config, metrics = row.pop("config"), row.pop("metrics") or {}
        row |= {f"config.{name}": value for name, value in config.items()}
        for set_name, scores in metrics.items():
            row |= {f"{set_name}.{metric}": score for metric, score in scores.items()}
        rows.append(row)
    plain = [key for key in views.ROW_KEYS if key not in ("config", "metrics")]
    names = list(dict.fromkeys([*plain, *(name for row in rows for name in row)]))
    return sheets.csv_file(names, rows)
