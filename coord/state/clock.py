"""A study's search time: how long at least one of its jobs was running."""

from collections.abc import Iterable

# A pause this short between two jobs is part of the search. A longer one is a wait or an outage.
SHORT_GAP = 1.0

Span = tuple[float, float]


class SearchClock:
    def __init__(self) -> None:
        self._spans: list[Span] = []

    def add(self, start: float, end: float) -> None:
        self._spans = _merged([*self._spans, (start, end)])

    def seconds(self, running: Iterable[Span] = ()) -> float:
        return sum(end - start for start, end in _merged([*self._spans, *running]))


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + SHORT_GAP:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, max(start, end)))
    return merged
