"""Run one experiment of a suite, in three measured phases: load, search and evaluate."""

import copy
import logging
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

from coord import client
from coord.base import documents, usercode
from coord.client import Study, resolve_file
from coord.data import encoded_data
from coord.errors import CoordError, located, redacted
from coord.local.link import Link
from coord.metrics import scoring
from coord.planning.resolve import Resolved
from coord.schema import specfile
from coord.suites import artifacts
from coord.suites.profiling import measured
from coord.suites.results import Outcome, Usage
from coord.suites.suitefile import Experiment, Suite

log = logging.getLogger(__name__)

_HIDDEN = shutil.ignore_patterns(".*")


def run(suite: Suite, experiment: Experiment, folder: Path, link: Link, replace: bool) -> Outcome:
    """Run an experiment, and put its files in `folder`. If it fails, the outcome says why."""
    runner = _Runner(suite, experiment, folder, link)
    try:
        resolved = runner.load()
        study = runner.search(resolved, replace)
        runner.evaluate(resolved, study)
    except CoordError as error:
        runner.record(error=str(error).removeprefix(f"{experiment.name}: "))
    except Exception as error:  # Whatever it is, the other experiments are still wanted.
        log.debug("It raised:", exc_info=True)
        runner.record(error=redacted(f"{type(error).__name__}: {error}"))
    runner.record(phases=runner.phases)
    return runner.outcome


class _Runner:
    """Each phase records what it learns at once, so that a later failure loses none of it."""

    def __init__(self, suite: Suite, experiment: Experiment, folder: Path, link: Link) -> None:
        self._suite = suite
        self._experiment = experiment
        self._folder = folder
        self._link = link
        self.phases: dict[str, Usage] = {}
        dataset = experiment.keys["dataset"]
        self.outcome = Outcome(
            name=experiment.name,
            dataset=redacted(dataset) if dataset else None,
            search=experiment.keys["search"],
        )

    def record(self, **fields: Any) -> None:
        self.outcome = Outcome.model_validate(dict(self.outcome) | fields)

    def load(self) -> Resolved:
        """Let the hook change the study, save it as it then is, and plan it."""
        suite, experiment = self._suite, self._experiment
        with measured(self.phases, "load"):
            config = {"name": f"{suite.name}/{experiment.name}"} | copy.deepcopy(experiment.study)
            try:
                if experiment.hook:
                    with located("process_config"), usercode.running(suite.folder):
                        changed = experiment.hook(config, copy.deepcopy(experiment.keys))
                    config = documents.plain(config if changed is None else changed, suite.frames)
            finally:
                plain = documents.plain(config, suite.frames)
                anchored = specfile.anchored(plain, suite.folder, suite.frames)
                artifacts.save_json(self._folder / "study.json", anchored)
            file = specfile.parse(config, (), experiment.name, suite.folder, suite.frames)
            resolved = resolve_file(file)
        self.record(metric=resolved.plan.metric, direction=resolved.plan.direction)
        return resolved

    def search(self, resolved: Resolved, replace: bool) -> Study:
        """Run the study to its end. Its folder is copied, however it ends."""
        began = self._link.connection.now()
        study = None
        try:
            with measured(self.phases, "search", self._link):
                started = client.start(resolved, replace=replace, may_inherit=False)
                study = Study(started.signature, self._link)
                with closing(started):
                    started.wait()
        finally:
            if study:
                self._record_search(study, began)
                shutil.copytree(study.write_folder(), self._folder / "study", ignore=_HIDDEN)
        if study.state != "finished":
            raise CoordError(f"Study {study.signature} was {study.state}.")
        return study

    def _record_search(self, study: Study, began: float) -> None:
        """Record the study, and add the CPU time of the jobs that have ended since `began`."""
        state = study.snapshot()
        recent = [job for job in state.jobs.values() if (job.finished or 0) >= began]
        outcomes = [job.outcome for job in recent if job.outcome]
        usage = self.phases["search"]
        cpu_seconds = usage.cpu_seconds + sum(outcome.cpu_seconds for outcome in outcomes)
        self.phases["search"] = usage.model_copy(update={"cpu_seconds": cpu_seconds})
        self.record(study=study.signature, trials=state.trials, reused=not outcomes)

    def evaluate(self, resolved: Resolved, study: Study) -> None:
        """Load the model as a user would, and score it on test, or else on the validation set."""
        with measured(self.phases, "evaluate"):
            plan = study.snapshot().training_plan
            best = study.best
            assert best
            data = resolved.dataset
            if not data or data.plan() != plan.training.data:  # It has other defaults than today's.
                data = encoded_data.stored(plan.training, study.store)
            name = "test" if data.test else next(iter(data.valid))
            rows = data.sets[name]
            # A refit, or a mean of folds, has trained on the rows that it was validated on.
            has_seen_rows = not data.test and (plan.refit or rows.fold is not None)
            if has_seen_rows:
                scores = best.metrics[name]
            else:
                predictions = study.model().raw(rows.x, rows.margin)
                scores = scoring.Scorer(plan, rows, [str(resolved.folder)]).all(predictions)
            digest = rows.digest()
        self.record(
            state="finished", value=best.value, evaluated_on=name, scores=scores, data=digest
        )
