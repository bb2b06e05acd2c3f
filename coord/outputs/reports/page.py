"""Put a report together: one HTML file, with its script and its data inside."""

from collections.abc import Sequence
from pathlib import Path

from coord.errors import InputError
from coord.outputs.reports import analysis, comparison, section, templates
from coord.outputs.reports.subject import Subject
from coord.storage.store import output


def write(subjects: Sequence[Subject], out: Path) -> Path:
    page = html(subjects)
    with output(out) as file:
        file.write(page.encode(errors="replace"))
    return out


def html(subjects: Sequence[Subject]) -> str:
    """Return a section for each study, after a comparison if there are several."""
    from plotly.offline import get_plotlyjs

    distinct = list({subject.info.study: subject for subject in subjects}.values())
    if not distinct:
        raise InputError("There is no study to report. Name one.")
    return templates.render(
        "page.html",
        comparison=comparison.of(distinct) if len(distinct) > 1 else None,
        sections=[section.of(subject) for subject in distinct],
        fewest_trials=analysis.FEWEST_TRIALS,
        fewest_pairs=analysis.FEWEST_PAIRS,
        plotly=get_plotlyjs(),
    )
