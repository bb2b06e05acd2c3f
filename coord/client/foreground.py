"""Train one configuration in a child process that has this terminal."""

import hashlib
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from coord.base import environment
from coord.client import loading
from coord.client.opening import resolve_file
from coord.data.encoded_data import Dataset
from coord.errors import CoordError, InputError, located
from coord.outputs import folder, reproduction
from coord.planning import parameters, provenance
from coord.planning.resolve import Loader, Resolved
from coord.schema import Config, Data, StudyFile, TrialJob, events, space_rules, specfile
from coord.schema.foreground import Order
from coord.schema.plan import ACTORS, MODEL, Plan, TrainingPlan
from coord.schema.recipes import PREFIX
from coord.schema.spec import Final, Search, Spec
from coord.state import StudyState, TrialState
from coord.storage import Store


@dataclass(frozen=True)
class Origin:
    """The trial that a run starts from."""

    plan: Plan
    job: TrialState


def split(overrides: Iterable[str]) -> tuple[list[str], Config]:
    """The overrides of the study's keys, and the values for the configuration itself."""
    keys, values = [], {}
    for override in overrides:
        key, value = specfile.split(override)
        is_value = key.startswith("params.") and value is not None
        if key.partition(".")[0] in Spec.model_fields and not is_value:
            keys.append(override)
        else:
            values[key.removeprefix("config.").removeprefix("params.")] = value
    return keys, values


def prepare(
    study: StudyFile,
    values: Config,
    origin: Origin | None = None,
    budget: int | None = None,
    load: Loader = loading.load_here,
) -> tuple[Resolved, TrialJob]:
    spec, was = study.spec, origin.job.job if origin else None
    if spec.trial and spec.trial.hpbandster:
        raise InputError(f"{study.where}: trial: HpBandSter's workers run these. Submit it.")
    budget = budget or (was.budget if was else spec.search.max_budget)
    if spec.trial:
        resolved = resolve_file(study)
        config = _configuration(resolved, was.config if was else {}, values)
    else:
        resolved, config = _one_booster(study, values, origin, budget, load)
    budget = budget or resolved.plan.search.max_budget
    trial = was.trial if was else 0  # The trial's number decides its seed.
    fold = None if not was or was.fold is None else 0  # Of a trial's folds, it runs the first.
    job = TrialJob(
        id=f"{trial}-{budget}", trial=trial, config=config, budget=budget, origin="user", fold=fold
    )
    return resolved, job


def _configuration(resolved: Resolved, start: Config, values: Config) -> Config:
    """A value may lie outside the space: trying one is a reason to run by hand."""
    plan = resolved.plan
    with located(resolved.where):
        inside = {k: v for k, v in values.items() if k in plan.space and plan.space[k].allows(v)}
        fill = {k: v for k, v in start.items() if k in plan.space and plan.space[k].allows(v)}
        known = {*plan.space, *plan.params, *start}
        if unknown := sorted(values.keys() - known):
            space_rules.completed({unknown[0]: None}, plan.space, [], {})
        return space_rules.completed(inside, plan.space, [], fill) | values


def _one_booster(
    study: StudyFile, values: Config, origin: Origin | None, budget: int | None, load: Loader
) -> tuple[Resolved, Config]:
    spec, config = study.spec, origin.job.job.config if origin else {}
    is_member = origin is not None and origin.job.job.fold is not None
    features = {
        key: value
        for key, value in (config | values).items()
        if key.startswith(PREFIX) and is_member
    }
    values = {key: value for key, value in values.items() if key not in features}
    model, params, paced = spec.model[0], dict[str, Any](), False
    if origin and isinstance(origin.plan, TrainingPlan):
        paced = origin.plan.paced and bool(config)
        chosen, its_params = origin.plan.training.choose(config)
        model, params = (chosen, its_params) if chosen in spec.model else (model, {})
    with located(study.where):
        own = parameters.fixed(spec.params, spec.model)[model]
        params = own | params | parameters.fixed(values, [model])[model]
    changes = {
        "model": [model],
        "params": params,
        "space": None,
        "search": Search(algorithm="none", max_budget=budget, seed=spec.search.seed),
        "final": Final(ensemble="auto", refit=False)
        if is_member
        else spec.final.model_copy(update={"ensemble": 1, "max_latency_ms": None}),
    }

    def in_memory(wanted: StudyFile, data: Data) -> Dataset:
        return loading.with_all_rows(load(wanted, data), wanted, data)

    resolved = resolve_file(replace(study, spec=spec.model_copy(update=changes)), in_memory)
    # Where the trial was paced, it is scored at the same rounds again.
    resolved = replace(resolved, plan=resolved.plan.model_copy(update={"paced": paced}))
    return resolved, features | {k: v for k, v in params.items() if k not in (MODEL, ACTORS)}


def run(resolved: Resolved, job: TrialJob, out: Path | None, debugger: bool, quiet: bool) -> Path:
    """Returns a study folder of one job. With `quiet`, the job's stdout goes to stderr."""
    plan, scratch = resolved.plan, environment.scratch_folder()
    name = hashlib.sha256(f"{plan.signature()}{job.model_dump_json()}".encode()).hexdigest()[:16]
    about = provenance.collect(plan, resolved.folder)
    keys: Config = {"settings": resolved.settings, "sizes": resolved.sizes}
    began = time.time(), events.Submitted(plan=plan, provenance=about, **keys)
    try:
        store = Store(url := str(scratch / "store"))
        resolved.upload(store)
        order = Order(plan=plan, settings=resolved.settings, job=job, store=url, debugger=debugger)
        history = [began, *_outcomes(order, scratch / "order.json", quiet)]
        errors = [e.error for _, e in history if isinstance(e, events.Finished) and e.error]
        ended = events.Ended(state="finished", reason="ran one configuration")
        ended = events.Ended(state="failed", reason=errors[0]) if errors else ended
        history.append((time.time(), ended))
        state = StudyState(plan.signature())
        for at, event in history:
            state.apply(at, event)
        out = (out or environment.home() / "runs" / name).absolute()
        _write(state, store, history, out)
        (out / reproduction.FILE).unlink(missing_ok=True)  # The data that it names is not kept.
        return out
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write(state: StudyState, store: Store, history: events.History, out: Path) -> None:
    """A part of the folder would block the same command later."""
    before = set(out.glob("*")) if out.exists() else None
    try:
        folder.write(state, store, time.time(), history, out)
    except folder.NotWritten as error:
        for path in set(out.glob("*")) - (before or set()):
            path.unlink()
        if before is None:
            shutil.rmtree(out, ignore_errors=True)
        raise CoordError(f"{error.problem} Fix that, and run the command again.") from None


def _outcomes(order: Order, file: Path, quiet: bool) -> events.History:
    file.write_text(order.model_dump_json())
    command = environment.python_command("workers.foreground", str(file))
    # Ctrl-C is for the child, whose debugger may catch it.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.call(command, stdout=sys.__stderr__ if quiet else None)
    finally:
        signal.signal(signal.SIGINT, before)
    if status in (130, -signal.SIGINT):
        raise KeyboardInterrupt
    if status:
        raise (InputError if status == 2 else CoordError)(f"The run ended with status {status}.")
    return TypeAdapter(events.History).validate_json(file.read_bytes())
