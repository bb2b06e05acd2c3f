"""Report on studies that are named in any way."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from coord.client.opening import load_study
from coord.client.study import Study
from coord.outputs.reports import page
from coord.planning.resolve import StudySource


def report(
    studies: Study | StudySource | Iterable[Study | StudySource], out: str | os.PathLike[str]
) -> Path:
    """Write a report to `out`, as one HTML file that works offline, and return its path.

    `studies` is a `Study` or what `load_study` takes. A list of those gives a comparison.

    Example:
        >>> coord.report(["small.json", "large.json"], "report.html")
    """
    sources: Any = studies if isinstance(studies, list | tuple) else [studies]
    subjects = []
    for source in sources:
        study = source if isinstance(source, Study) else load_study(source)
        subjects.append(study.subject())
    return page.write(subjects, Path(out))
