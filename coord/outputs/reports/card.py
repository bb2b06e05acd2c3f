"""What a notebook shows for a study. It has no script, so it also shows in a saved notebook."""

from coord.outputs.reports import findings, history, outlook, ranking, templates
from coord.state import StudyState, views

WIDTH = 260
HEIGHT = 60
LISTED_TRIALS = 5


def html(info: views.Summary, state: StudyState) -> str:
    return templates.render(
        "card.html",
        info=info,
        name=findings.model_name(state),
        outlook=outlook.sentence(info, state),
        members=views.members(state),
        trials=ranking.ranked_trials(state)[:LISTED_TRIALS],
        path=_path(history.of(state).line),
        width=WIDTH,
        height=HEIGHT,
    )


def _path(points: list[history.Point]) -> str:
    """Return an SVG path that steps through the points, or nothing if they are level."""
    values = {point.value for point in points}
    if len(values) < 2:
        return ""
    top = max(values)
    span = top - min(values)
    duration = points[-1].seconds or 1
    commands: list[str] = []
    for point in points:
        x = point.seconds / duration * WIDTH
        y = (top - point.value) / span * HEIGHT
        commands.append(f"H{x:.1f}V{y:.1f}" if commands else f"M{x:.1f} {y:.1f}")
    return "".join(commands)
