"""The study folder: the resolved study, its results, the best parameters and the model."""

import fcntl
import os
from contextlib import suppress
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
    with suppress(OSError, ValueError):
        is_current = (folder / SUMMARY).read_bytes() == summary
        is_journal_whole = not journal or (folder / history.FILE).read_bytes() == journal
        if is_current and is_journal_whole and _is_whole(folder, state):
            return folder
    files = {"study.json": documents.encoded(study_file(state)), "results.csv": _results(state)}
    files |= hpbandster_log.files(state)
    files |= {history.FILE: journal} if journal else {}
    if state.best:
        params = {**state.plan.params, **state.best.job.config}
        if isinstance(state.plan, TrainingPlan):
            params = model_files.recipe(state, state.best).exported
            files |= (shipped := model_files.files(state, store))
            files[hashes.SUMS] = hashes.sums(shipped)
            if not state.bags:  # No plain script can train a blend.
                files[reproduction.FILE] = reproduction.script(state, store.name).encode()
        elif state.best.result and state.best.result.model:
            files[CHECKPOINT] = store.read(state.best.result.model)
        files["best_params.json"] = documents.encoded(params)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / model.LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # The summary goes last: it says that the rest is there.
            for name, content in {**files, SUMMARY: summary}.items():
                write_atomically(folder / name, content)
            for name in {
                *boosters.MODEL_FILES.values(),
                reproduction.FILE,
                CHECKPOINT,
                hashes.SUMS,
                model.INTERVALS,
                model.PROFILE,
            } - set(files):
                (folder / name).unlink(missing_ok=True)
            for path in folder.glob("member-*"):
                if path.name not in files:
                    path.unlink()
            os.fsync(directory := os.open(folder, os.O_RDONLY))  # Or a power cut could undo a name.
            os.close(directory)
    except OSError as error:
        raise NotWritten(f"Cannot write {folder}: {error.strerror}.", state.signature) from None
    return folder


def _is_whole(folder: Path, state: StudyState) -> bool:
    names = ["study.json", "results.csv", history.FILE, *hpbandster_log.FILES]
    if state.best and isinstance(state.plan, TrainingPlan):
        if not model.is_whole(folder):
            return False
        names.append("best_params.json")
    return all((folder / name).exists() for name in names)


def study_file(state: StudyState) -> dict[str, Any]:
    """A study file that, submitted, has the same signature."""
    plan, settings = state.plan, state.settings
    search = plan.search.model_dump() | settings.model_dump(include={"iterations", "max_parallel"})
    study = settings.model_dump(include={"name", "comment"}, exclude_none=True)
    if isinstance(plan, TrainingPlan):
        training = plan.training
        study |= {"data": settings.sources, "model": list(training.boosters), "task": training.task}
        study["final"] = {"ensemble": "auto" if state.bags else plan.ensemble}
        study["final"] |= {"refit": plan.refit} if plan.refit == plan.refits else {}
        study["final"] |= plan.model_dump(include={"costs", "max_latency_ms"})
    elif isinstance(plan, TablePlan):
        return study | {"data": settings.sources}
    else:
        study |= {"trial": _trial(plan, settings)}
    search |= {"forbid": plan.forbid or None, "start": plan.start_from or plan.start or None}
    return study | {
        "metric": plan.metric,
        "direction": plan.direction,
        "params": plan.params,
        "space": {name: dim.model_dump(exclude_defaults=True) for name, dim in plan.space.items()},
        "search": {key: value for key, value in search.items() if value is not None},
        "stop": settings.stop.model_dump(exclude_none=True),
        "resources": settings.resources.model_dump(exclude_defaults=True),
    }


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
        row |= {f"{part}.{name}": v for part in metrics for name, v in metrics[part].items()}
        rows.append(row)
    plain = [key for key in views.ROW_KEYS if key not in ("config", "metrics")]
    names = list(dict.fromkeys([*plain, *(name for row in rows for name in row)]))
    return sheets.csv_file(names, rows)
