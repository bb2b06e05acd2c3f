"""How the commands print. Users' text is never read as markup or terminal codes."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import click

from coord.cli.activity import cleared, plain

if TYPE_CHECKING:
    from coord.client import Study
    from coord.schema.spec import Format
    from coord.state.views import Best, Row, Summary

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def complete_study(context: click.Context, parameter: click.Parameter, start: str) -> list[Any]:
    """From the study folders, so that a tab starts no Redis. With no match, files."""
    from click.shell_completion import CompletionItem

    from coord.base import environment

    words = (word for pair in environment.study_folders().items() for word in pair)
    # A shell puts the word on the line as it is, so only harmless ones are offered.
    found = {word for word in words if word.startswith(start) and re.fullmatch(r"[\w./-]+", word)}
    return sorted(found) or [CompletionItem(start, type="file")]


def study_argument(**options: Any) -> Any:
    return click.argument("study", shell_complete=complete_study, **options)


def opened(study: str) -> "AbstractContextManager[Study]":
    from coord import client

    return client.opened(study)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def say(text: str) -> None:
    with cleared():
        click.echo(plain(text), err=True)


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        return " ".join(f"{plain(key)}={cell(item)}" for key, item in value.items())
    return "-" if value is None else plain(str(value))


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    for line in table_lines(header, rows):
        click.echo(line)


def table_lines(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> list[str]:
    """Never wrapped or cut, so that paths can be copied and rows piped."""
    lines = [[cell(value) for value in row] for row in [*([header] if header else []), *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def typed(*words: object) -> str:
    """A command, as this user would type it."""
    own, on_path = sys.argv[0], os.path.realpath(shutil.which("coord") or "")
    is_elsewhere = own.endswith("/coord") and os.path.realpath(own) != on_path
    return shlex.join([own if is_elsewhere else "coord", *map(str, words)])


def next_command(info: "Summary", table: str) -> str:
    if info.state in ("queued", "running"):
        return typed("logs", info.study, "--follow")
    if not info.best or info.state == "failed":
        return typed("logs", info.study)
    if info.task:
        return typed("predict", info.study, table, "--out", "predictions.csv")
    return typed("report", info.study)


def print_summary(
    info: "Summary", as_json: bool = False, job: "Row | None" = None, then: str | None = None
) -> None:
    if as_json:
        return print_json(info.model_dump() | ({"job": job.model_dump()} if job else {}))
    best, counts, metric = info.best, info.counts, info.metric
    jobs = ", ".join(f"{n} {state}" for state, n in counts.items() if n and state != "trials")
    rows: list[tuple[str, Any]] = [
        ("study", info.study + (f" ({info.name})" if info.name else "")),
        ("state", info.state + (f": {info.reason}" if info.reason else "")),
        *([("comment", info.comment)] if info.comment else []),
        *([("waiting", info.waiting)] if info.waiting else []),
        ("search", f"{counts['trials']} trials in {info.seconds:.0f} s. Jobs: {jobs or 'none'}"),
    ]
    if (pyro := info.nameserver) and info.state in ("queued", "running"):
        rows.append(("nameserver", f"{pyro.host}:{pyro.port}"))
        rows += [("run id", pyro.run_id), ("credentials", pyro.credentials)]
    if best:
        rows += _expected(info)
        rows.append(_model(info, best))
        if info.refused_refits:
            trials = ", ".join(map(str, info.refused_refits))
            why = f"on all rows, trial {trials} disagreed with what was scored"
            rows.append(("refit", f"not shipped: {why}. The scored models ship instead"))
        if info.rows:
            used, every = info.rows["used"], info.rows["train"]
            fix = ". More time, or a worker with more memory, gives it more" * (used < every)
            if tried := info.rows.get("tried"):
                fix = f". A fit on {tried:,} scored no better"
            rows.append(("rows", f"trained on {used:,} of train's {every:,}{fix}"))
        if (baseline := info.baseline) is not None:
            rows.append(("untuned", f"{metric} {baseline:.6g}{_gain(info, best.value, baseline)}"))
        if isinstance(info.threshold, list):
            rows.append(("threshold", f"each class has its own, tuned for {metric}"))
        elif info.threshold is not None:
            rows.append(
                ("threshold", f"a row is positive above a probability of {info.threshold:.4g}")
            )
        if (ms := info.latency_ms) and (limit := info.max_latency_ms):
            over = f". Not even the fastest trial meets the limit of {limit:g} ms" * (ms > limit)
            rows.append(("latency", f"{ms:.2g} ms for one row{over}"))
        if not info.ensemble:
            rows.append(("config", best.config or "the booster's defaults"))
        rows += list(best.metrics.items())
    if (about := info.provenance) and about.commit:
        state = "dirty" if about.dirty else "saved" if about.git_saved else "clean"
        rows.append(("commit", f"{about.commit[:12]} ({state})"))
    if job:
        what = f"trial {job.trial}, budget {job.budget}: {job.state}"
        rows.append(("job", what + (f" on {job.worker}" if job.worker else "")))
    if info.state not in ("queued", "running"):
        rows.append(("folder", info.folder))
    return print_table(None, rows + [("next", then)] * bool(then))


def _model(info: "Summary", best: "Best") -> tuple[str, str]:
    """Say what the study's model is, with its validation score."""
    score = f"{info.metric} {best.value:.6g}"
    if not info.ensemble:
        size = f"{best.rounds} rounds" if info.task else f"budget {best.budget}"
        return "best", f"{score} (trial {best.trial}, {size})"
    shares = ", ".join(f"{one.trial} ({one.weight:.0%})" for one in info.ensemble.members)
    kind = "blend"
    return kind, f"{score} from trials {shares}"


def _expected(info: "Summary") -> list[tuple[str, Any]]:
    if not (found := info.expected):
        return []
    interval = f"{found.coverage}: {found.low:.4g} to {found.high:.4g}"
    text = f"{info.metric} {found.value:.4g} on {found.about} ({interval})"
    others = {"a constant": found.constant, "untuned": found.untuned}
    beside = ", ".join(f"{name} {value:.4g}" for name, value in others.items() if value is not None)
    rows = [("expected", text + (f"; {beside}" if beside else ""))]
    if found.constant is not None and (found.value - found.constant) * _sign(info) <= 0:
        rows.append(("", "That is no better than predicting the same for every row."))
    if len(folds := getattr(info.ensemble, "folds", [])) > 1:
        rows.append(("by fold", " ".join("-" if one is None else f"{one:.4g}" for one in folds)))
    return rows


def _sign(info: "Summary") -> int:
    return 1 if info.direction == "max" else -1


def _gain(info: "Summary", best: float, baseline: float) -> str:
    change = (best - baseline) * _sign(info)
    if not change or not baseline:
        return ""
    name = "the blend" if info.ensemble else "best"
    return f" ({name} is {abs(change / baseline):.1%} {'better' if change > 0 else 'worse'})"


def written(overrides: tuple[str, ...]) -> "Format":
    """How a table is written, from the data.KEY=VALUE words after it."""
    from coord.base import validation
    from coord.schema import specfile
    from coord.schema.spec import Format

    pairs = map(specfile.split, overrides)
    return validation.parsed(Format, {key.removeprefix("data."): value for key, value in pairs})
