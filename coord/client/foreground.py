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

    @property
    def has_fold_jobs(self) -> bool:
        return self.job.job.fold is not None


def split(overrides: Iterable[str]) -> tuple[list[str], Config]:
    """Return the overrides of the study's keys, and the values for the configuration itself."""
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
    """Return the study of one configuration, and its job."""
    spec = study.spec
    if spec.trial and spec.trial.hpbandster:
        raise InputError(f"{study.where}: trial: HpBandSter's workers run these. Submit it.")
    earlier = origin.job.job if origin else None
    if not budget:
        budget = earlier.budget if earlier else spec.search.max_budget
    if spec.trial:
        resolved = resolve_file(study)
        config = _configuration(resolved, earlier.config if earlier else {}, values)
    else:
        resolved, config = _one_booster(study, values, origin, budget, load)
    budget = budget or resolved.plan.search.max_budget
    trial = earlier.trial if earlier else 0  # The trial's number decides its seed.
    job = TrialJob(
        id=f"{trial}-{budget}",
        trial=trial,
        config=config,
        budget=budget,
        origin="user",
        fold=0 if origin and origin.has_fold_jobs else None,
    )
    return resolved, job


def _configuration(resolved: Resolved, start: Config, values: Config) -> Config:
    """Complete the values. One may lie outside the space, which is a reason to run by hand."""
    space = resolved.plan.space

    def within_space(config: Config) -> Config:
        known = {name: value for name, value in config.items() if name in space}
        return {name: value for name, value in known.items() if space[name].allows(value)}

    unknown = sorted(values.keys() - {*space, *resolved.plan.params, *start})
    with located(resolved.where):
        if unknown:
            space_rules.completed({unknown[0]: None}, space, [], {})  # It refuses the name.
        return space_rules.completed(within_space(values), space, [], within_space(start)) | values


def _one_booster(
    study: StudyFile, values: Config, origin: Origin | None, budget: int | None, load: Loader
) -> tuple[Resolved, Config]:
    """Return a study that trains the configuration as its fixed parameters."""
    spec, config = study.spec, origin.job.job.config if origin else {}
    final = spec.final.model_copy(update={"ensemble": 1, "speed": "best", "max_latency_ms": None})
    features: Config = {}
    if origin and origin.has_fold_jobs:  # Its first fold is trained, with its generated features.
        final = Final(ensemble="auto", refit=False)
        features = {key: item for key, item in (config | values).items() if key.startswith(PREFIX)}
    model, inherited, is_paced = spec.model[0], {}, False
    if origin and isinstance(origin.plan, TrainingPlan):
        is_paced = origin.plan.paced and bool(config)
        earlier_model, earlier_params = origin.plan.training.choose(config)
        if earlier_model in spec.model or "model" not in spec.model_fields_set:
            model, inherited = earlier_model, earlier_params
    for_booster = {key: value for key, value in values.items() if key not in features}
    with located(study.where):
        models = list(dict.fromkeys([*spec.model, model]))
        params = parameters.fixed(spec.params, models)[model] | inherited
        params |= parameters.fixed(for_booster, [model])[model]
    changes = {
        "model": [model],
        "params": params,
        "space": None,
        "search": Search(algorithm="none", max_budget=budget, seed=spec.search.seed),
        "final": final,
    }

    def load_all_rows(file: StudyFile, data: Data) -> Dataset:
        return loading.with_all_rows(load(file, data), file, data)

    resolved = resolve_file(replace(study, spec=spec.model_copy(update=changes)), load_all_rows)
    # Where the trial was paced, it is scored at the same rounds again.
    resolved = replace(resolved, plan=resolved.plan.model_copy(update={"paced": is_paced}))
    own_params = {key: value for key, value in params.items() if key not in (MODEL, ACTORS)}
    return resolved, features | own_params


def run(resolved: Resolved, job: TrialJob, out: Path | None, debugger: bool, quiet: bool) -> Path:
    """Run the job, and return its study folder. With `quiet`, its stdout goes to stderr."""
    plan, scratch = resolved.plan, environment.scratch_folder()
    name = hashlib.sha256(f"{plan.signature()}{job.model_dump_json()}".encode()).hexdigest()[:16]
    submitted = events.Submitted(
        plan=plan,
        settings=resolved.settings,
        provenance=provenance.collect(plan, resolved.folder),
        sizes=resolved.sizes,
    )
    history: events.History = [(time.time(), submitted)]
    try:
        url = str(scratch / "store")
        store = Store(url)
        resolved.upload(store)
        order = Order(plan=plan, settings=resolved.settings, job=job, store=url, debugger=debugger)
        history += _outcomes(order, scratch / "order.json", quiet)
        history.append((time.time(), _ending(history)))
        state = StudyState(plan.signature())
        for at, event in history:
            state.apply(at, event)
        out = (out or environment.home() / "runs" / name).absolute()
        _write(state, store, history, out)
        (out / reproduction.FILE).unlink(missing_ok=True)  # The data that it names is not kept.
        return out
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _ending(history: events.History) -> events.Ended:
    for _, event in history:
        if isinstance(event, events.Finished) and event.error:
            return events.Ended(state="failed", reason=event.error)
    return events.Ended(state="finished", reason="ran one configuration")


def _write(state: StudyState, store: Store, history: events.History, out: Path) -> None:
    """Write all of the folder or none: a part would block the same command later."""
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
        error = InputError if status == InputError.exit_status else CoordError
        raise error(f"The run ended with status {status}.")
    return TypeAdapter(events.History).validate_json(file.read_bytes())
