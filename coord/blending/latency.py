"""The smaller blends within a blend, each with its loss and its time to predict one row."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from coord.schema.events import Candidate, Option

READING_MS, FEATURE_MS = 0.03, 0.0005  # To encode a dict, and to give the answer.
COLD = 1.3  # A model that is timed alone has the processor's cache to itself.
COUNTS = 1, 2, 4


def overhead_ms(features: int) -> float:
    return READING_MS + FEATURE_MS * features


def choices(offered: Iterable[int], shipped: Mapping[int, int]) -> Iterator[dict[int, int]]:
    """How many models of which trials: each trial alone, and the blend's heaviest together."""
    yield from ({trial: 1} for trial in offered)
    for size in range(1, len(shipped) + 1):
        most = dict(list(shipped.items())[:size])
        for count in *COUNTS, max(most.values()):
            yield {trial: min(count, limit) for trial, limit in most.items()}


def options(
    each: Iterator[dict[int, int]],
    offered: Mapping[int, Candidate],
    features: int,
    value: Callable[[dict[int, int]], float],
) -> list[Option]:
    """The fastest first."""
    found = []
    for models in map(dict, dict.fromkeys(tuple(one.items()) for one in each)):
        seconds = COLD * sum(_seconds(offered[trial], count) for trial, count in models.items())
        found.append(
            Option(models=models, ms=overhead_ms(features) + 1000 * seconds, value=value(models))
        )
    return sorted(found, key=lambda one: one.ms)


def _seconds(one: Candidate, count: int) -> float:
    """Its first model is its refit, which may have more rounds than a fold's."""
    first = one.refit_rounds / max(1, one.rounds) if one.refit_config else 1
    return one.row_seconds * (first + count - 1)


def front(every: list[Option], loss: Callable[[float], float]) -> list[Option]:
    """Those that no faster one equals."""
    found: list[Option] = []
    for one in every:
        found += [one] if not found or loss(one.value) < loss(found[-1].value) else []
    return found
