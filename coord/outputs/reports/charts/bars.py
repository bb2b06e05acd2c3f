"""The bar charts: importances, and the agreement between rungs."""

from coord.outputs.reports import analysis
from coord.outputs.reports.charts.layout import COLOURS, LINE_PIXELS, Chart, axis, layout, safe
from coord.state import StudyState

MOST_BARS = 30
NAME_WIDTH = 22  # Characters.


def shares(values: dict[str, float], title: str, things: str) -> Chart | None:
    """Return `ranked` for values that are shares of 1."""
    return ranked(values, title, things, tick_format=".0%", tooltip_format=".1%")


def ranked(
    values: dict[str, float], title: str, things: str, tick_format: str, tooltip_format: str
) -> Chart | None:
    """Return a bar for each of the first values above 0. `things` says what they are of."""
    nonzero = [(name, value) for name, value in values.items() if value]
    if not nonzero:
        return None
    top = dict(nonzero[:MOST_BARS])
    places = list(range(len(top)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(top.values()),
        "y": places,
        "hovertext": [f"{safe(name)}: {value:{tooltip_format}}" for name, value in top.items()],
        "hoverinfo": "text",
        "marker": {"color": COLOURS[0]},
    }
    labels = [safe(name, NAME_WIDTH) for name in top]
    label_lines = 1 + max(label.count("<br>") for label in labels)
    height = 80 + len(top) * (LINE_PIXELS * label_lines + 3)
    x_axis = axis(title, tickformat=tick_format)
    y_axis = {"tickvals": places, "ticktext": labels, "range": [len(top) - 0.5, -0.5]}
    note = ""
    if len(top) < len(values):
        note = f"These are the top {len(top)} of {len(values):,} {things}."
        if len(top) == len(nonzero):
            note += " The others have none."
    return Chart([bars], layout(x_axis, y_axis, height=height, hovermode="y"), note)


def rank_agreement(state: StudyState) -> Chart | None:
    pairs = analysis.rank_agreement(state)
    if not pairs:
        return None
    correlations = [pair.correlation for pair in pairs]
    bars = {
        "type": "bar",
        "x": [f"{pair.low} → {pair.high}<br>{pair.trials:,} trials" for pair in pairs],
        "y": correlations,
        "text": [f"{correlation:.2f}" for correlation in correlations],
        "hoverinfo": "none",
        "marker": {"color": COLOURS[0]},
        "width": 0.5,
    }
    x_axis = axis("rungs" if state.is_paced else "budgets")
    y_axis = axis("Spearman correlation", range=[min(0, min(correlations) - 0.05), 1.02])
    return Chart([bars], layout(x_axis, y_axis))
