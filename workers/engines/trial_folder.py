"""The folder that follows a function's or a command's trial from rung to rung."""

import io
import zipfile
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from coord.schema import TrialResult, require_format
from coord.storage import NotStored, checkpoints
from workers.assignment import Assignment, Report
from workers.engines import data

FORMAT = 1


def restore(task: Assignment) -> int | None:
    """Fill the job's folder from the rung below. Return that rung's budget, if it left files."""
    parent = task.job.parent
    if not parent or not parent.result.model:
        return None
    try:
        archive = zipfile.ZipFile(io.BytesIO(data.store_at(task.store).read(parent.result.model)))
        require_format(int(archive.comment), FORMAT, "A trial's folder")
        damaged = archive.testzip()
        if damaged:
            raise zipfile.BadZipFile(f"{damaged} does not have its checksum")
    except NotStored:
        return None  # The job starts afresh, and its `resumed_from` says so.
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        print(f"The folder {parent.result.model} is damaged, and is not used: {error}", flush=True)
        return None
    with archive:
        archive.extractall(task.scratch)  # It drops "..", and makes no links.
    return parent.budget


def keep(task: Assignment, report: Report, but: Container[str] = ()) -> Report:
    """Store the folder if it holds anything, and the trial may go on or be the study's best."""
    job, plan = task.job, task.plan
    if not isinstance(report.result, TrialResult):
        return report
    threshold = job.keep_threshold
    is_beaten = threshold is not None and plan.loss(report.result.value) >= threshold
    if is_beaten and job.budget == plan.search.max_budget:
        return report
    folder, buffer = Path(task.scratch), io.BytesIO()
    names = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.exists())
    names = [name for name in names if name not in but]
    if not names:
        return report
    with zipfile.ZipFile(buffer, "w", strict_timestamps=False) as archive:
        archive.comment = str(FORMAT).encode()
        for name in names:
            if (folder / name).is_file() or (folder / name).is_dir():  # A pipe would never end.
                archive.write(folder / name, name)
    key = checkpoints.trial_folder(task.study, task.job.id, task.attempt)
    data.store_at(task.store).write(key, buffer.getvalue())
    return replace(report, result=report.result.model_copy(update={"model": key}))
