"""What a run of a suite found, as `bench.json` holds it."""

import json
import os
from typing import TYPE_CHECKING, Any, Literal, Self

import fsspec

from coord.errors import CoordError, InputError, redacted
from coord.schema import Record, require_format

if TYPE_CHECKING:
    import pandas

FORMAT = 1
FILE = "bench.json"
PHASES = ("load", "search", "evaluate")


class Usage(Record):
    wall_seconds: float
    cpu_seconds: float
    peak_memory_mb: float
    gpu_percent: float | None = None
    gpu_memory_mb: float | None = None


class Outcome(Record):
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

    def total(self, field: str) -> float:
        values = [getattr(usage, field) or 0 for usage in self.phases.values()]
        return round((max if "memory" in field else sum)(values or [0]), 2)


class Run(Record):
    format: int = FORMAT
    name: str
    folder: str
    experiments: list[Outcome] = []
    export_error: str | None = None

    @classmethod
    def load(cls, source: "RunSource") -> "Self | Run":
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
        return [_row(outcome) for outcome in self.experiments]

    def table(self) -> "pandas.DataFrame":
        """A row for each experiment."""
        import pandas

        return pandas.DataFrame(self.rows())


RunSource = str | os.PathLike[str] | Run


def _row(one: Outcome) -> dict[str, Any]:
    seconds = {p: round(one.phases[p].wall_seconds, 2) for p in PHASES if p in one.phases}
    return {
        "experiment": one.name,
        "state": "reused" if one.reused and not one.error else one.state,
        "metric": one.metric,
        "valid": one.value,
        "test": one.score if one.evaluated_on == "test" else None,
        "trials": one.trials,
        **{f"{phase}_s": seconds.get(phase) for phase in PHASES},
        "cpu_s": one.total("cpu_seconds"),
        "peak_mb": round(one.total("peak_memory_mb")),
        "gpu_mb": one.total("gpu_memory_mb") or None,
        "error": one.error,
    }


def side_by_side(first: Run, second: Run) -> list[dict[str, Any]]:
    a, b = ({one.name: one for one in run.experiments} for run in (first, second))
    return [_pair(name, a.get(name), b.get(name)) for name in a | b]


def _pair(name: str, a: Outcome | None, b: Outcome | None) -> dict[str, Any]:
    sides = {"a": a, "b": b}
    lacking = (k for k, one in sides.items() if not one or one.error)
    notes = [f"{k.upper()} {'failed' if sides[k] else 'lacks it'}" for k in lacking]
    notes += [f"{k.upper()} reused its study" for k, o in sides.items() if o and o.reused]
    judge = next((one for one in (a, b) if one and one.metric), None)
    metric = judge.metric if judge else None
    x, y = (one.scores.get(metric or "") if one else None for one in (a, b))
    change = better = None
    if a and b and judge and x is not None and y is not None:
        notes += ["their data differ"] * (a.data != b.data)
        change = round((y - x) / abs(x) * 100, 2) if x else None
        better = "tie" if x == y else "B" if (y > x) == (judge.direction == "max") else "A"
    row: dict[str, Any] = {"experiment": name, "metric": metric, "a": x, "b": y}
    row |= {"change_percent": change, "better": better}
    fields = {"wall_s": "wall_seconds", "cpu_s": "cpu_seconds", "peak_mb": "peak_memory_mb"}
    for short, field in fields.items():
        row |= {f"{side}_{short}": one.total(field) if one else None for side, one in sides.items()}
    return row | {"note": "; ".join(notes) or None}


def compare(a: RunSource, b: RunSource) -> "pandas.DataFrame":
    """Two runs of a suite side by side, as a DataFrame with a row for each experiment.

    Each is what `coord.bench` returned, or its folder: `coord.compare("before", "after")`.
    """
    import pandas

    return pandas.DataFrame(side_by_side(Run.load(a), Run.load(b)))
