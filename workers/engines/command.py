"""Run a user's program, with no shell, in a process group of its own."""

import json
import os
import re
import signal
import subprocess
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from coord.errors import CoordError, quoted
from coord.schema import TrialJob, answers, templates
from coord.schema.plan import Command, CommandPlan
from workers import cluster
from workers.assignment import Assignment, Orders, Report
from workers.engines import trial_folder

PARAMS, STDOUT, STDERR = OWN_FILES = "params.json", "stdout.log", "stderr.log"
LAST_LINES, LONGEST_LINE = 8, 120
POLL_SECONDS = 0.02
TERM_SECONDS = 2  # Between SIGTERM and SIGKILL.
MOST_READ = 16 << 20  # Of a file's end, for the metric.
NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+(?:[eE][-+]?\d+)?|(?i:nan|inf))"


class Failed(CoordError):
    pass


def execute(task: Assignment[CommandPlan, TrialJob], orders: Orders) -> Report:
    command, metric, folder = task.plan.command, task.plan.metric, Path(task.scratch)
    folder.mkdir(parents=True, exist_ok=True)
    resumed_from = trial_folder.restore(task)
    params = {**task.plan.params, **task.job.config}
    (folder / PARAMS).write_text(json.dumps(params))
    values = templates.of_params(params) | {"trial.id": task.job.trial, "budget": task.job.budget}
    values |= {"params_file": str(folder / PARAMS), "folder": str(folder)}
    stamps = {path: _stamp(path) for path in _sources(task, command, values)}
    cpu_seconds: list[float] = []
    try:
        for line in *command.before, command.arguments:
            # What `before` prints is no result.
            output = STDOUT if line is command.arguments else STDERR
            _run(templates.filled(line, values), task, orders, output, cpu_seconds)
        # A file that did not change is an earlier rung's.
        source = next((p for p, was in stamps.items() if p.is_file() and _stamp(p) != was), None)
        if not source:
            raise Failed(
                f"It did not write {quoted(command.metric.file)}. Have it write that file in "
                "{{ folder }}, or change trial.metric.file."
            )
        answer = _answer(command, metric, source)
        if not (result := answers.result(answer, metric)):
            raise Failed(f'{source.name} gives {quoted(answer)}, not a finite "{metric}".')
    except Failed as error:
        return Report(error=f"{error}{_last_lines(folder)}", cpu_seconds=sum(cpu_seconds))
    report = Report(result, resumed_from=resumed_from)
    if templates.uses_folder(command):
        report = trial_folder.keep(task, report, but=OWN_FILES)
    return replace(report, cpu_seconds=sum(cpu_seconds))


def _working_folder(task: Assignment) -> Path:
    return Path(next(filter(os.path.isdir, task.code_folders), task.scratch))


def _sources(task: Assignment, command: Command, values: dict[str, Any]) -> list[Path]:
    """Jobs share the working folder, so a file there counts only if it is named for the trial."""
    file = command.metric.file or STDOUT
    folders = [Path(task.scratch)]
    folders += [_working_folder(task)] if "trial.id" in templates.placeholders(file) else []
    return [folder / name for folder in folders for name in templates.filled([file], values)]


def _run(line: list[str], task: Assignment, orders: Orders, output: str, cpu: list[float]) -> None:
    folder, env = Path(task.scratch), cluster.users_environment()
    env["CUDA_VISIBLE_DEVICES"] = task.device or ""
    env.setdefault("PYTHONUNBUFFERED", "1")  # So that its lines can be followed as they come.
    shown = {name: (_stamp(folder / name) or (0, 0))[1] for name in (STDOUT, STDERR)}
    with (folder / output).open("ab") as stdout, (folder / STDERR).open("ab") as stderr:
        try:
            process = subprocess.Popen(
                line,
                cwd=_working_folder(task),
                env=env,
                stdin=None if task.in_foreground else subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise Failed(
                f"Cannot run {quoted(line[0])}: {error.strerror}. Install it on the worker, or "
                "give its path from the study file's folder."
            ) from None
    try:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if orders.is_killed:
                raise Failed(f"{quoted(line[0])} was ended.")
            _echo(task, shown)
            time.sleep(POLL_SECONDS)
        process.returncode = status = os.waitstatus_to_exitcode(ended[1])
        cpu.append(ended[2].ru_utime + ended[2].ru_stime)
    finally:
        _end_group(process)
        _echo(task, shown)
    if status:
        how = f"exited with {status}" if status > 0 else f"was killed by signal {-status}"
        raise Failed(f"{quoted(line[0])} {how}.")


def _echo(task: Assignment, shown: dict[str, int]) -> None:
    """In the foreground, copy what is new in its logs to the terminal."""
    for name, descriptor in ((STDOUT, 1), (STDERR, 2)) if task.in_foreground else ():
        with suppress(OSError), Path(task.scratch, name).open("rb") as file:
            file.seek(shown[name])
            shown[name] += os.write(descriptor, file.read())


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """Also after a clean exit: nothing that a job started may outlive it."""
    strays = []
    if process.poll() is None:
        with suppress(psutil.Error):  # Those that left the group are still its descendants.
            strays = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(TERM_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for stray in strays:
        with suppress(psutil.Error):
            stray.kill()
    # The worker adopts orphans, so it has to bury them.
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-process.pid, 0)
    psutil.wait_procs(strays, timeout=TERM_SECONDS)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        return path.stat().st_mtime_ns, path.stat().st_size
    except OSError:
        return None


def _end_of(path: Path, size: int) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode("utf-8-sig", errors="replace")


def _answer(command: Command, metric: str, source: Path) -> Any:
    text = _end_of(source, MOST_READ)
    if command.metric.file and not command.metric.pattern:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise Failed(f"{source.name} is not JSON: {error}. Set trial.metric.pattern.") from None
    pattern = command.metric.pattern or rf"(?<!\w){re.escape(metric)}\"?\s*[=:]\s*({NUMBER})"
    if not (last := deque(re.finditer(pattern, text, re.MULTILINE), 1)):
        wanted = command.metric.pattern or f"{metric}=NUMBER"
        raise Failed(f"Nothing in {source.name} matches {quoted(wanted)}. Check trial.metric.")
    found = last[0][last[0].re.groups] or ""
    if not last[0].re.groups:  # The match has the number's name in it too.
        found = [found, *re.findall(NUMBER, found)][-1]
    try:
        return float(found)
    except ValueError:
        return found


def _last_lines(folder: Path) -> str:
    parts = []
    for name in STDOUT, STDERR:
        with suppress(OSError):
            if lines := _end_of(folder / name, 20_000).strip().splitlines()[-LAST_LINES:]:
                parts += [f"{name} ends:", *(line[-LONGEST_LINE:] for line in lines)]
    return "".join(f"\n{part}" for part in parts)
