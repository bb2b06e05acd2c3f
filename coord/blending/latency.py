"""The smaller models within a model, each with its loss and its time to predict one row."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from coord.schema.jobs import Candidate
from coord.schema.results import Option

Counts = dict[int, int]  # Of models, by trial.

READING_MS, FEATURE_MS = 0.03, 0.0005  # To encode a dict, and to give the answer.
COLD = 1.3  # A model that is timed alone has the processor's cache to itself.
COUNTS = 1, 2, 4


def overhead_ms(features: int) -> float:
    return READING_MS + FEATURE_MS * features


def choices(trials: Iterable[int], shipped: Counts) -> Iterator[Counts]:
    """Yield each trial alone, and then the heaviest members together with a few models each."""
    for trial in trials:
        yield {trial: 1}
    for size in range(1, len(shipped) + 1):
        heaviest = dict(list(shipped.items())[:size])
        for most in *COUNTS, max(heaviest.values()):
            yield {trial: min(most, count) for trial, count in heaviest.items()}


def options(
    choices: Iterable[Counts],
    candidates: Mapping[int, Candidate],
    features: int,
    value: Callable[[Counts], float],
) -> list[Option]:
    """Return an option for each distinct choice, the fastest first."""
    distinct = {tuple(counts.items()): counts for counts in choices}
    timed = []
    for counts in distinct.values():
        seconds = sum(_seconds(candidates[trial], count) for trial, count in counts.items())
        ms = overhead_ms(features) + 1000 * COLD * seconds
        timed.append(Option(models=counts, ms=ms, value=value(counts)))
    return sorted(timed, key=lambda option: option.ms)


def front(fastest_first: list[Option], loss: Callable[[float], float]) -> list[Option]:
    """Return the options that no faster one equals."""
    kept: list[Option] = []
    for option in fastest_first:
        if not kept or loss(option.value) < loss(kept[-1].value):
            kept.append(option)
    return kept


def _seconds(candidate: Candidate, count: int) -> float:
    """Its first model is its refit, which has more rounds than a fold's if it learnt slowly."""
    first = 1.0
    if candidate.refit and candidate.refit_config:
        first = candidate.refit.rounds / max(1, candidate.rounds)
    return candidate.row_seconds * (first + count - 1)
