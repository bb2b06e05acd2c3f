"""The race's curves: a panel for each table, and a band over the seeds."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from benchmarks.race import TUNERS
from benchmarks.race.report import Run, grouped

COLOURS = {
    "stock": "#b8a13a",
    "tune": "#9a6fb0",
    "flaml": "#2a9d8f",
    "optuna": "#3d7fc1",
    "coord": "#d1381f",
}
COLUMNS = 4
FIRST_SECOND = 0.5


def _at(run: Run, times: np.ndarray) -> np.ndarray:
    losses = np.array([np.nan, *(test for _, _, test in run.curve)])
    return losses[np.searchsorted([at for at, _, _ in run.curve], times, "right")]


def draw(runs: list[Run], path: Path) -> None:
    results, seconds = grouped(runs), runs[0].seconds
    times, rows = np.geomspace(FIRST_SECOND, seconds, 400), math.ceil(len(results) / COLUMNS)
    figure = Figure((12, 2.7 * rows + 0.6), layout="constrained")
    for index, (table, found) in enumerate(results.items()):
        axes = figure.add_subplot(rows, COLUMNS, index + 1)
        finals = [run.final for name in COLOURS for run in found[name].values() if run.curve]
        untuned = [run.final for run in found["untuned"].values()]
        base = np.mean(untuned) if untuned else max(finals, default=1)
        for name, colour in COLOURS.items():
            if found[name]:
                curves = np.array([_at(run, times) for run in found[name].values()]) / base - 1
                width = 2 if name == "coord" else 1.2
                axes.plot(times, curves.mean(0), color=colour, lw=width, label=TUNERS[name][1])
                axes.fill_between(
                    times, curves.min(0), curves.max(0), color=colour, alpha=0.13, lw=0
                )
        axes.axhline(0, color="grey", lw=0.8, ls="--", label="untuned" if untuned else None)
        gain = max(0.01, 1 - min(finals, default=base) / base)
        is_kept_out = next(run.kept_out for run in runs if run.table == table)
        axes.set(xscale="log", xlim=(FIRST_SECOND, seconds), ylim=(-1.25 * gain, 0.6 * gain))
        axes.set_title(table if is_kept_out else f"{table} (design)", fontsize=10)
        ticks = [tick for tick in (1, 3, 12, 60, 300) if tick <= seconds]
        axes.set_xticks(ticks, [f"{tick} s" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    figure.supylabel("test loss against untuned LightGBM (lower is better)", fontsize=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
