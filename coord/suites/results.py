"""What a run of a suite found, as `bench.json` holds it."""

import json
import os
from typing import TYPE_CHECKING, Any, Literal

import fsspec

from coord.errors import CoordError, InputError, redacted
from coord.schema import Record, require_format

if TYPE_CHECKING:
    import pandas

FORMAT = 1
FILE = "bench.json"
PHASES = ("load", "search", "evaluate")


class Usage(Record):
    """What one phase of an experiment took."""

    wall_seconds: float
    cpu_seconds: float
    peak_memory_mb: float
    gpu_percent: float | None = None
    gpu_memory_mb: float | None = None


class Outcome(Record):
    """The result of one experiment. One that failed has the fields that were known by then."""

    name: str
    dataset: str | None
    search: bool
    state: Literal["finished", "failed"] = "failed"
    error: str | None = None
    study: str | None = None
    reused: bool = False  # Its study had finished before, so `search` took nothing.
    metric: str | None = None
    direction: str | None = None
    trials: int | None = None
    value: float | None = None  # On the validation set.
    evaluated_on: str | None = None
    data: str | None = None  # That set's hash.
    scores: dict[str, float] = {}
    phases: dict[str, Usage] = {}

    @property
    def score(self) -> float | None:
        return self.scores.get(self.metric or "")

    @property
    def wall_seconds(self) -> float:
        return round(sum(usage.wall_seconds for usage in self.phases.values()), 2)

    @property
    def cpu_seconds(self) -> float:
        return round(sum(usage.cpu_seconds for usage in self.phases.values()), 2)

    @property
    def peak_memory_mb(self) -> float:
        return round(max((usage.peak_memory_mb for usage in self.phases.values()), default=0), 2)

    @property
    def gpu_memory_mb(self) -> float:
        sizes = (usage.gpu_memory_mb or 0 for usage in self.phases.values())
        return round(max(sizes, default=0), 2)

    def row(self) -> dict[str, Any]:
        """Return its line of `results.csv`."""
        row: dict[str, Any] = {
            "experiment": self.name,
            "state": "reused" if self.reused and not self.error else self.state,
            "metric": self.metric,
            "valid": self.value,
            "test": self.score if self.evaluated_on == "test" else None,
            "trials": self.trials,
        }
        for phase in PHASES:
            usage = self.phases.get(phase)
            row[f"{phase}_s"] = round(usage.wall_seconds, 2) if usage else None
        row["cpu_s"] = self.cpu_seconds
        row["peak_mb"] = round(self.peak_memory_mb)
        row["gpu_mb"] = self.gpu_memory_mb or None
        row["error"] = self.error
        return row


class Run(Record):
    """One run of a suite, with the outcome of each experiment."""

    format: int = FORMAT
    name: str
    folder: str
    experiments: list[Outcome] = []
    export_error: str | None = None

    @classmethod
    def load(cls, source: "RunSource") -> "Run":
        """Read the run in a folder or at an fsspec URL."""
        if isinstance(source, Run):
            return source
        url = os.fspath(source).removesuffix(FILE).rstrip("/") or "."
        try:
            with fsspec.open(f"{url}/{FILE}") as file:
                raw = json.load(file)
            require_format(raw["format"], FORMAT, redacted(url))
            return cls.model_validate(raw)
        except CoordError:
            raise
        except Exception as error:  # Each protocol has its own errors.
            problem = redacted(f"{url}: cannot read its {FILE} ({type(error).__name__})")
            raise InputError(f"{problem}. Name a folder that `coord bench` wrote.") from None

    def rows(self) -> list[dict[str, Any]]:
        return [outcome.row() for outcome in self.experiments]

    def table(self) -> "pandas.DataFrame":
        """Return a DataFrame with a row for each experiment."""
        import pandas

        return pandas.DataFrame(self.rows())


RunSource = str | os.PathLike[str] | Run


def side_by_side(first: Run, second: Run) -> list[dict[str, Any]]:
    """Return a row for each experiment that either run has. The runs are called A and B."""
    in_a = {outcome.name: outcome for outcome in first.experiments}
    in_b = {outcome.name: outcome for outcome in second.experiments}
    return [_pair(name, in_a.get(name), in_b.get(name)) for name in in_a | in_b]


def _pair(name: str, a: Outcome | None, b: Outcome | None) -> dict[str, Any]:
    judge = a if a and a.metric else b  # Both are scored by its metric.
    metric = judge.metric if judge else None
    score_a = a.scores.get(metric) if a and metric else None
    score_b = b.scores.get(metric) if b and metric else None
    notes = _notes({"A": a, "B": b})
    change = None
    better = None
    if a and b and judge and score_a is not None and score_b is not None:
        better = _better(score_a, score_b, judge.direction)
        if score_a:
            change = round((score_b - score_a) / abs(score_a) * 100, 2)
        if a.data != b.data:
            notes.append("their data differ")
    return {
        "experiment": name,
        "metric": metric,
        "a": score_a,
        "b": score_b,
        "change_percent": change,
        "better": better,
        "a_wall_s": a.wall_seconds if a else None,
        "b_wall_s": b.wall_seconds if b else None,
        "a_cpu_s": a.cpu_seconds if a else None,
        "b_cpu_s": b.cpu_seconds if b else None,
        "a_peak_mb": a.peak_memory_mb if a else None,
        "b_peak_mb": b.peak_memory_mb if b else None,
        "note": "; ".join(notes) or None,
    }


def _notes(sides: dict[str, Outcome | None]) -> list[str]:
    notes = []
    for side, outcome in sides.items():
        if not outcome:
            notes.append(f"{side} lacks it")
        elif outcome.error:
            notes.append(f"{side} failed")
    for side, outcome in sides.items():
        if outcome and outcome.reused:
            notes.append(f"{side} reused its study")
    return notes


def _better(score_a: float, score_b: float, direction: str | None) -> str:
    if score_a == score_b:
        return "tie"
    is_b_better = score_b > score_a if direction == "max" else score_b < score_a
    return "B" if is_b_better else "A"


def compare(a: RunSource, b: RunSource) -> "pandas.DataFrame":
    """Return two runs of a suite side by side, as a DataFrame with a row for each experiment.

    Each is what `coord.bench` returned, or its folder: `coord.compare("before", "after")`.
    """
    import pandas

    return pandas.DataFrame(side_by_side(Run.load(a), Run.load(b)))
