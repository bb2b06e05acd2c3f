"""Run a user's command for a trial, and read its metric from what it wrote."""

import json
import re
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from coord.errors import quoted
from coord.schema import TrialJob, TrialResult, answers, templates
from coord.schema.plan import CommandPlan
from coord.schema.spec import Reading
from workers.assignment import Assignment, Orders, Report
from workers.engines import processes, trial_folder
from workers.engines.processes import STDERR, STDOUT, Failed, Programs

CommandTask = Assignment[CommandPlan, TrialJob]
Stamp = tuple[int, int] | None  # A file's time and size, or None if there is no such file.

PARAMS = "params.json"
OWN_FILES = PARAMS, STDOUT, STDERR
METRIC_BYTES = 16 << 20  # The metric is looked for in so much of a file's end.
LAST_BYTES, LAST_LINES, LONGEST_LINE = 20_000, 8, 120  # Of what it printed, for an error.
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NUMBER = rf"[-+]?(?:{_DECIMAL}|(?i:nan|inf))"


def execute(task: CommandTask, orders: Orders) -> Report:
    folder = Path(task.scratch)
    folder.mkdir(parents=True, exist_ok=True)
    resumed_from = trial_folder.restore(task)
    programs = Programs(task, orders)
    try:
        result = _run(task, programs)
    except Failed as error:
        return Report(error=f"{error}{_last_lines(folder)}", cpu_seconds=programs.cpu_seconds)
    report = Report(result, resumed_from=resumed_from)
    if templates.uses_folder(task.plan.command):
        report = trial_folder.keep(task, report, but=OWN_FILES)
    return replace(report, cpu_seconds=programs.cpu_seconds)


def _run(task: CommandTask, programs: Programs) -> TrialResult:
    command, metric, folder = task.plan.command, task.plan.metric, Path(task.scratch)
    params = task.plan.params | task.job.config
    (folder / PARAMS).write_text(json.dumps(params))
    values = templates.of_params(params) | {
        "trial.id": task.job.trial,
        "budget": task.job.budget,
        "params_file": str(folder / PARAMS),
        "folder": str(folder),
    }
    stamps = {path: _stamp(path) for path in _metric_files(task, values)}
    for arguments in command.before:
        programs.run(templates.filled(arguments, values), STDERR)  # What it prints is no result.
    programs.run(templates.filled(command.arguments, values), STDOUT)

    # A file that did not change is an earlier rung's.
    written = [path for path in stamps if path.is_file() and _stamp(path) != stamps[path]]
    if not written:
        raise Failed(
            f"It did not write {quoted(command.metric.file)}. Have it write that file in "
            "{{ folder }}, or change trial.metric.file."
        )
    answer = _answer(command.metric, metric, written[0])
    result = answers.result(answer, metric)
    if not result:
        raise Failed(f'{written[0].name} gives {quoted(answer)}, not a finite "{metric}".')
    return result


def _metric_files(task: CommandTask, values: dict[str, Any]) -> list[Path]:
    """Return the files that the metric may be in."""
    file = task.plan.command.metric.file or STDOUT
    folders = [Path(task.scratch)]
    # Jobs share the working folder, so a file there counts only if it is named for the trial.
    if "trial.id" in templates.placeholders(file):
        folders.append(processes.working_folder(task))
    return [folder / name for folder in folders for name in templates.filled([file], values)]


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _answer(reading: Reading, metric: str, file: Path) -> Any:
    """Return the file's JSON, or the number in the last match of the pattern."""
    text = _end_of(file, METRIC_BYTES)
    if reading.file and not reading.pattern:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise Failed(f"{file.name} is not JSON: {error}. Set trial.metric.pattern.") from None
    pattern = reading.pattern or rf"(?<!\w){re.escape(metric)}\"?\s*[=:]\s*({NUMBER})"
    last_matches = deque(re.finditer(pattern, text, re.MULTILINE), maxlen=1)
    if not last_matches:
        wanted = reading.pattern or f"{metric}=NUMBER"
        raise Failed(f"Nothing in {file.name} matches {quoted(wanted)}. Check trial.metric.")
    number = _number_in(last_matches[0])
    try:
        return float(number)
    except ValueError:
        return number


def _number_in(match: re.Match[str]) -> str:
    if match.re.groups:
        return match[match.re.groups] or ""
    numbers: list[str] = re.findall(NUMBER, match[0])  # The match has the number's name in it too.
    return numbers[-1] if numbers else match[0]


def _end_of(path: Path, size: int) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode("utf-8-sig", errors="replace")


def _last_lines(folder: Path) -> str:
    text = ""
    for name in STDOUT, STDERR:
        with suppress(OSError):
            lines = _end_of(folder / name, LAST_BYTES).strip().splitlines()[-LAST_LINES:]
            if lines:
                text += f"\n{name} ends:"
                text += "".join(f"\n{line[-LONGEST_LINE:]}" for line in lines)
    return text
