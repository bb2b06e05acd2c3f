"""What all the report's charts share: colours, axes, and users' text in them."""

import html
import textwrap
from typing import Any

Figure = dict[str, Any]

COLOURS = ("#2563eb", "#d97706", "#059669", "#9333ea", "#db2777", "#0891b2", "#65a30d", "#78716c")
FAINT, BEST, FAILED = "#cbd5e1", "#111827", "#dc2626"
LINE_PIXELS = 15


def safe(words: object, most: int = 40) -> str:
    """All of it, in lines of at `most` that many characters. Plotly reads tags in text."""
    # A name breaks best after an underscore or a dot, as it does after a hyphen.
    pieces = textwrap.wrap(str(words), most) if " " in str(words) else _at_joints(str(words), most)
    return "<br>".join(html.escape(piece, quote=False) for piece in pieces)


def _at_joints(name: str, most: int) -> list[str]:
    pieces: list[str] = []
    while len(name) > most:
        end = 1 + max(name.rfind(joint, most // 3, most) for joint in "_.-") or most
        pieces, name = [*pieces, name[:end]], name[end:]
    return [*pieces, name]


def figure(data: list[Figure], x: Figure | str, y: Figure | str, **layout: Any) -> Figure:
    """`note` and `least_width` are for the page: a remark on what is left out, and pixels."""
    page = {"note": layout.pop("note", ""), "least_width": layout.pop("least_width", 0)}
    axes = [{"title": {"text": safe(one)}} if isinstance(one, str) else one for one in (x, y)]
    usual = {"automargin": True, "gridcolor": "#eef2f6", "zeroline": False, "ticklabelstandoff": 5}
    return page | {
        "data": data,
        "layout": {
            "height": 340,
            "margin": {"l": 48, "r": 12, "t": 28, "b": 44},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#334155"},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
            "xaxis": usual | axes[0],
            "yaxis": usual | axes[1],
            **layout,
        },
    }
