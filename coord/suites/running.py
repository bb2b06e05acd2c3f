"""Run a suite's experiments one after another, so that each has the machine to itself."""

import copy
import logging
import os
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import fsspec

from coord import client
from coord.base import documents, sheets, usercode
from coord.client import Study, resolve_file
from coord.data import encoded_data
from coord.errors import CoordError, InputError, located, redacted
from coord.local.link import Link
from coord.metrics import scoring
from coord.planning.resolve import Resolved
from coord.schema import Config, specfile
from coord.storage import write_atomically
from coord.suites import results, suitefile
from coord.suites.profiling import measured
from coord.suites.results import Outcome, Run, Usage
from coord.suites.suitefile import Experiment, Export, Suite

log = logging.getLogger(__name__)

Phases = dict[str, Usage]
_HIDDEN = shutil.ignore_patterns(".*")


def bench(
    suite: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    export: str | None = None,
    replace: bool = False,
    tell: Callable[[str], None] = log.info,
) -> Run:
    """Run a suite's experiments in turn. One that fails is in the result, with its error.

    Args:
        suite: The path of a suite file, or a dict with its keys.
        out: An empty folder for the artifacts. By default a new one under the suite's `out`.
        export: A folder or an fsspec URL to copy them to.
        replace: Search again where a study has finished before.
        tell: It gets a line before and after each experiment.

    Example:
        >>> coord.bench({"experiments": [{"dataset": "sklearn:wine"}]}).table()
    """
    loaded = suitefile.load(suite)
    folder, target = _folder(loaded, out), _target(loaded, export)
    if target and target.clean and "://" not in target.to:
        here, there = folder.resolve(), Path(target.to).resolve()
        if there.is_relative_to(here) or here == there / folder.name:
            raise InputError("export.clean would delete the export itself. Export it elsewhere.")
    run = Run(name=loaded.name, folder=str(folder))
    with Link() as link:  # It keeps the local stack warm from one experiment to the next.
        _warm_up(link)
        for place, experiment in enumerate(loaded.experiments, 1):
            tell(f"[{place}/{len(loaded.experiments)}] {experiment.name}")
            outcome = _run(loaded, experiment, folder / experiment.name, link, replace)
            tell(f"{experiment.name}: {outcome.error or f'{outcome.metric} {outcome.value:.6g}'}")
            run = run.model_copy(update={"experiments": [*run.experiments, outcome]})
            _save(folder / experiment.name / "result.json", outcome.model_dump())
            _save(folder / results.FILE, run.model_dump())
            _save(folder / "results.csv", sheets.csv_file(list(run.rows()[0]), run.rows()))
            # After each, so that an interrupted suite has exported what it has.
            problem = _export(folder, target, [experiment.name]) if target else None
            run = run.model_copy(update={"export_error": run.export_error or problem})
    if target and run.export_error:
        names = [experiment.name for experiment in loaded.experiments]
        run = run.model_copy(update={"export_error": _export(folder, target, names)})
    if target and target.clean and not run.export_error:
        shutil.rmtree(folder)
        return run.model_copy(update={"folder": redacted(f"{target.to.rstrip('/')}/{folder.name}")})
    return run


def _folder(suite: Suite, out: str | os.PathLike[str] | None) -> Path:
    if out and "://" in os.fspath(out):
        raise InputError("--out: it is a local folder. Give the URL to --export.")
    if out:
        folder = Path(out).expanduser().absolute()
    else:
        root = suite.folder / Path(suite.out or "benches").expanduser()
        name = f"{suite.name}-{time.strftime('%Y%m%d-%H%M%S')}"
        folder = root / (f"{name}-{time.time_ns() % 10**6}" if (root / name).exists() else name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"--out: {folder} is not an empty folder. Name a new one.")
    _save(folder / results.FILE, Run(name=suite.name, folder=str(folder)).model_dump())
    return folder


def _target(suite: Suite, export: str | None) -> Export | None:
    url = export or (suite.export and suite.export.to)
    if not url:
        return None
    if "://" not in url:
        url = str((Path.cwd() if export else suite.folder) / Path(url).expanduser())
    try:
        fsspec.get_filesystem_class(fsspec.core.split_protocol(url)[0])
    except (ImportError, ValueError) as error:
        raise InputError(f"export.to: {error}. Name a folder or an fsspec URL.") from None
    return Export(to=url, clean=bool(suite.export and suite.export.clean))


def _warm_up(link: Link) -> None:
    """Or the first experiment's search would be charged with the stack's start."""
    if link.stack:
        link.stack.request("serve")
        link.wait_until_served()


def _save(path: Path, content: Any) -> None:
    try:
        write_atomically(path, content if type(content) is bytes else documents.encoded(content))
    except OSError as error:
        raise CoordError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None


def _run(suite: Suite, experiment: Experiment, folder: Path, link: Link, replace: bool) -> Outcome:
    phases: Phases = {}
    dataset = experiment.keys["dataset"]
    found: Config = {"name": experiment.name, "search": experiment.keys["search"]}
    found["dataset"] = dataset and redacted(dataset)
    try:
        with measured(phases, "load"):
            resolved = _load(suite, experiment, folder)
        found |= {"metric": resolved.plan.metric, "direction": resolved.plan.direction}
        study = _search(resolved, link, replace, phases, found, folder)
        with measured(phases, "evaluate"):
            found |= _evaluate(resolved, study) | {"state": "finished"}
    except CoordError as error:
        found["error"] = str(error).removeprefix(f"{experiment.name}: ")
    except Exception as error:  # Whatever it is, the other experiments are still wanted.
        log.debug("It raised:", exc_info=True)
        found["error"] = redacted(f"{type(error).__name__}: {error}")
    return Outcome(**found, phases=phases)


def _load(suite: Suite, experiment: Experiment, folder: Path) -> Resolved:
    config = {"name": f"{suite.name}/{experiment.name}"} | copy.deepcopy(experiment.study)
    try:
        if experiment.hook:
            with located("process_config"), usercode.running(suite.folder):
                changed = experiment.hook(config, copy.deepcopy(experiment.keys))
            config = documents.plain(config if changed is None else changed, suite.frames)
    finally:
        saved = specfile.anchored(documents.plain(config, suite.frames), suite.folder, suite.frames)
        _save(folder / "study.json", saved)
    return resolve_file(specfile.parse(config, (), experiment.name, suite.folder, suite.frames))


def _search(
    resolved: Resolved, link: Link, replace: bool, phases: Phases, found: Config, out: Path
) -> Study:
    began, study = link.connection.now(), None
    try:
        with measured(phases, "search", link):
            study = client.start(resolved, replace=replace, may_inherit=False)
            with closing(study):
                study.wait()
    finally:
        if study:
            study = Study(study.signature, link)
            state = study.snapshot()
            recent = (job for job in state.jobs.values() if (job.finished or 0) >= began)
            ran = [job.outcome for job in recent if job.outcome]
            cpu = phases["search"].cpu_seconds + sum(outcome.cpu_seconds for outcome in ran)
            phases["search"] = phases["search"].model_copy(update={"cpu_seconds": cpu})
            found |= {"study": study.signature, "trials": state.trials, "reused": not ran}
            shutil.copytree(study.write_folder(), out / "study", ignore=_HIDDEN)
    if study.state != "finished":
        raise CoordError(f"Study {study.signature} was {study.state}.")
    return study


def _evaluate(resolved: Resolved, study: Study) -> Config:
    """Load the model as a user would, and score it on test, or else on the validation set."""
    data, best, plan = resolved.dataset, study.best, study.snapshot().training_plan
    assert best
    if not data or data.plan() != plan.training.data:  # It was submitted under other defaults.
        data = encoded_data.stored(plan.training, study.store)
    validation = next(iter(data.valid))
    name, rows = ("test", data.test) if data.test else (validation, data.valid[validation])
    scores = best.metrics[name]
    # Without a test set, a refit or a mean of folds has trained on the rows that are left.
    if data.test or not (plan.refit or rows.fold is not None):
        predictions = study.model().raw(rows.x, rows.margin)
        scores = scoring.Scorer(plan, rows, [str(resolved.folder)]).all(predictions)
    return {"value": best.value, "evaluated_on": name, "scores": scores, "data": rows.digest()}


def _export(folder: Path, target: Export, names: list[str]) -> str | None:
    try:
        files, root = fsspec.url_to_fs(target.to)
        inside = [path for name in names for path in (folder / name).rglob("*")]
        for path in *inside, *folder.glob("*"):
            if path.is_file():
                there = f"{root.rstrip('/')}/{folder.name}/{path.relative_to(folder)}"
                files.makedirs(there.rpartition("/")[0], exist_ok=True)
                files.pipe_file(there, path.read_bytes())
    except Exception as error:  # Each protocol has its own errors.
        return redacted(
            f"The artifacts did not reach {target.to} ({type(error).__name__}: {error} )."
        )
    return None
