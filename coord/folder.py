"""The study folder: the resolved study, its results, the best parameters and the model."""

import csv
import fcntl
import io
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from coord import boosters, hpbandster_log, model, views
from coord.encoding import Encoding
from coord.errors import CoordError
from coord.plan import Training
from coord.state import JobState, StudyState
from coord.store import Store, write_atomically

FORMAT = 1
SUMMARY = "summary.json"
CHECKPOINT = "checkpoint.zip"


def write(state: StudyState, store: Store, now: float) -> Path:
    """Bring the folder up to date with the journal."""
    folder = views.folder(state.signature)
    summary = _json({"format": FORMAT, "revision": state.revision, **views.summary(state, now)})
    with suppress(OSError):
        if (folder / SUMMARY).read_bytes() == summary and _is_whole(folder, state):
            return folder
    files = {"study.json": _json(_study(state)), "results.csv": _results(state)}
    files |= hpbandster_log.files(state)
    if state.best:
        params = {**state.plan.params, **state.best.job.config}
        if training := state.plan.training:
            params = _booster_params(training, state.best)
            files |= _model_files(state, training, state.best, store)
        elif state.best.result and state.best.result.model:
            files[CHECKPOINT] = store.read(state.best.result.model)
        files["best_params.json"] = _json(params)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # The summary goes last: it says that the rest is there.
            for name, content in {**files, SUMMARY: summary}.items():
                write_atomically(folder / name, content)
            for name in {*boosters.MODEL_FILES.values(), CHECKPOINT} - set(files):
                (folder / name).unlink(missing_ok=True)
            for path in folder.glob("member-*-model.*"):
                if path.name not in files:
                    path.unlink()
    except OSError as error:
        raise CoordError(
            f"Cannot write {folder}: {error.strerror}. The study is safe in its journal: "
            f"fix that, then run `coord info {state.signature}`."
        ) from None
    return folder


def _is_whole(folder: Path, state: StudyState) -> bool:
    names = ["study.json", "results.csv", *hpbandster_log.FILES]
    if state.best and (training := state.plan.training):
        booster, _ = training.choose(state.best.job.config)
        members = [part.file(index) for index, (part, _) in enumerate(_parts(state, training))]
        names += ["best_params.json", model.CARD, *(members or [boosters.MODEL_FILES[booster]])]
    return all((folder / name).exists() for name in names)


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n"


def _study(state: StudyState) -> dict[str, Any]:
    """A study file that, submitted, has the same signature."""
    plan, settings = state.plan, state.settings
    search = plan.search.model_dump() | settings.model_dump(include={"iterations", "max_parallel"})
    study = settings.model_dump(include={"name", "comment"}, exclude_none=True)
    if training := plan.training:
        study |= {"data": settings.sources, "model": list(training.boosters), "task": training.task}
        study |= {"final": {"ensemble": plan.ensemble}} if plan.ensemble > 1 else {}
    else:
        study |= {"trial": _trial(state)}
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


def _trial(state: StudyState) -> dict[str, Any]:
    if command := state.plan.command:
        reading = command.metric.model_dump(exclude_none=True)
        return {"command": command.arguments, "before": command.before, "metric": reading}
    if state.plan.hpbandster:
        return {"hpbandster": True, "run_id": state.settings.run_id}
    return {"function": state.plan.function}


def _booster_params(training: Training, best: JobState) -> dict[str, Any]:
    name, params = training.choose(best.job.config)
    assert best.result
    return {**boosters.implied(name, training, params), "n_estimators": best.result.best_round}


def _model_files(
    state: StudyState, training: Training, best: JobState, store: Store
) -> dict[str, bytes]:
    name, _ = training.choose(best.job.config)
    encoding = Encoding.model_validate_json(store.read(training.data.encoding_key))
    card = model.Card(booster=name, task=training.task, encoding=encoding)
    if parts := _parts(state, training):
        files = {part.file(index): store.read(key) for index, (part, key) in enumerate(parts)}
        changes = {"format": model.FORMAT, "members": [part for part, _ in parts]}
        return files | {model.CARD: _json(card.model_copy(update=changes).model_dump())}
    if state.final and state.final.result and state.final.result.model:
        content = store.read(state.final.result.model)
    else:
        assert best.result and best.result.model
        checkpoint = boosters.module(name).load(store.read(best.result.model))
        content = checkpoint.save(best.result.best_round)
    described = _json(card.model_dump(exclude={"members"}))
    return {boosters.MODEL_FILES[name]: content, model.CARD: described}


def _parts(state: StudyState, training: Training) -> list[tuple[model.Part, str]]:
    """The ensemble's members, each with its checkpoint's key."""
    parts = []
    for job, weight in views.members(state):
        assert job.result and job.result.model
        part = model.Part(
            booster=training.choose(job.job.config)[0],
            weight=weight,
            rounds=job.result.best_round,
            params=_booster_params(training, job),
        )
        parts.append((part, job.result.model))
    return parts


def _results(state: StudyState) -> bytes:
    rows = []
    for row in views.rows(state):
        config, metrics = row.pop("config"), row.pop("metrics") or {}
        row |= {f"config.{name}": value for name, value in config.items()}
        row |= {f"{part}.{name}": v for part in metrics for name, v in metrics[part].items()}
        rows.append(row)
    plain = [key for key in views.ROW_KEYS if key not in ("config", "metrics")]
    names = list(dict.fromkeys([*plain, *(name for row in rows for name in row)]))
    text = io.StringIO()
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in rows)]
    csv.writer(text).writerows([_cell(value) for value in line] for line in lines)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
