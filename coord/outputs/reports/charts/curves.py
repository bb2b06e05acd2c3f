"""Learning curves: a line for each job, in a colour for each budget."""

import math

from coord.outputs.reports import analysis
from coord.outputs.reports.charts.layout import (
    Chart,
    Json,
    colour,
    layout,
    log_axis,
    note_on_hidden,
    score_axis,
)
from coord.schema import TrainingPlan
from coord.state import StudyState, TrialState

MOST_CURVES = 40  # For each budget.


def learning_curves(state: StudyState) -> Chart | None:
    finished = [job for job in state.comparable_jobs() if job.result]
    trained = sorted((job for job in finished if not analysis.is_carried_over(job)), key=state.rank)
    if not trained:
        return None
    has_rounds = isinstance(state.plan, TrainingPlan)
    budgets = sorted({job.job.budget for job in trained})
    traces = []
    drawn = 0
    for place, budget in enumerate(budgets):
        jobs = [job for job in trained if job.job.budget == budget]
        jobs = jobs[:: math.ceil(len(jobs) / MOST_CURVES)]
        traces.append(_trace(jobs, has_rounds, colour(place)))
        drawn += len(jobs)

    values = [value for trace in traces for value in trace["y"] if value is not None]
    results = [job.result.value for job in trained if job.result]
    nearly_worst = results[-1 - len(results) // 10]
    y_axis = score_axis(state.plan, values, kept=[nearly_worst])
    note = note_on_hidden(y_axis, values)
    if drawn < len(trained):
        note = f"{drawn:,} of {len(trained):,} are drawn, from the best to the worst. {note}"
    x_axis = log_axis("rounds" if has_rounds else "budget")
    return Chart(traces, layout(x_axis, y_axis, showlegend=len(budgets) > 1), note)


def _trace(jobs: list[TrialState], has_rounds: bool, line_colour: str) -> Json:
    """Return the curves of one budget's jobs. A None between two of them lifts the pen."""
    unit = "round" if has_rounds else "budget"
    x: list[int | None] = []
    y: list[float | None] = []
    tooltips = []
    for job in jobs:
        for step, value in _curve(job, has_rounds):
            x.append(step)
            y.append(value)
            tooltips.append(f"trial {job.job.trial}, {unit} {step}: {value:.6g}")
        x.append(None)
        y.append(None)
        tooltips.append("")
    first = jobs[0]
    has_curve = first.result and len(first.result.curve) > 1
    budget = first.job.budget
    return {
        "name": f"up to {budget:,} rounds" if has_rounds else f"budget {budget:,}",
        "mode": "lines" if has_curve else "lines+markers",
        "x": x,
        "y": y,
        "text": tooltips,
        "hoverinfo": "text",
        "line": {"color": line_colour, "width": 1.2},
        "marker": {"size": 4},
        "opacity": 0.7,
    }


def _curve(job: TrialState, has_rounds: bool) -> list[tuple[int, float]]:
    """Return a job's curve. One that has none has only its result, and that of the rung below."""
    assert job.result
    if job.result.curve:
        return job.result.curve
    parent = job.job.parent
    results = [(parent.budget, parent.result)] if parent else []
    results.append((job.job.budget, job.result))
    if has_rounds:
        return [(result.best_round, result.value) for _, result in results]
    return [(budget, result.value) for budget, result in results]
