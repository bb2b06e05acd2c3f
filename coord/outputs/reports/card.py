"""What a notebook shows for a study. It has no script, so it also shows in a saved notebook."""

from coord.outputs.reports import analysis, templates
from coord.state import StudyState, views

WIDTH, HEIGHT = 260, 60


def html(info: views.Summary, state: StudyState) -> str:
    points, line = analysis.progress(state), ""
    if len(values := {point.best for point in points}) > 1:
        low, span = min(values), max(values) - min(values)
        for point in points:
            x = point.seconds / (points[-1].seconds or 1) * WIDTH
            y = (1 - (point.best - low) / span) * HEIGHT
            line += f"H{x:.1f}V{y:.1f}" if line else f"M{x:.1f} {y:.1f}"
    leaders = analysis.last_results(state)[:5]
    size = WIDTH, HEIGHT
    return templates.render("card.html", info=info, leaders=leaders, line=line, size=size)
