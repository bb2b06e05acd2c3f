"""The configurations that a search tries before it asks its sampler.

The user's come first, and then the portfolio's. The untuned booster, whose configuration is empty,
goes among the portfolio's.
"""

from collections.abc import Callable, Sequence

from coord.sampling.protocol import Draw
from coord.schema import Config

UNTUNED = Draw({}, "portfolio")


class Starts:
    """Each new trial uses up one start's turn, so a search may adapt a start or pass over it."""

    def __init__(self, given: Sequence[Config], portfolio: Sequence[Config] = ()) -> None:
        self._given = [Draw(config, "user") for config in given]
        self._portfolio = [Draw(config, "portfolio") for config in portfolio if config]
        self._turn = 0
        self._has_tried_untuned = False

    @property
    def has_portfolio_left(self) -> bool:
        return max(0, self._turn - len(self._given)) < len(self._portfolio)

    def next(self, untuned_after: int | None = None) -> Draw | None:
        """Return the start whose turn it is, or None once all have had theirs.

        The untuned booster goes `untuned_after` trials after the user's. With None, it is left out.
        """
        place = self._turn - len(self._given)
        if place < 0:
            return self._given[self._turn]
        if untuned_after is not None and place >= untuned_after and not self._has_tried_untuned:
            return UNTUNED
        return self._portfolio[place] if place < len(self._portfolio) else None

    def add(self, config: Config) -> None:
        """Take note that a new trial was started."""
        if config or self._has_tried_untuned:
            self._turn += 1
        else:
            self._has_tried_untuned = True


def untuned_place(portfolio: Sequence[Config]) -> int | None:
    """Return where a portfolio lists the untuned booster, if it does."""
    return portfolio.index({}) if {} in portfolio else None


def without_repeats(
    portfolio: Sequence[Config], given: Sequence[Config], key: Callable[[Config], str]
) -> list[Config]:
    """Return the portfolio's configurations that differ by `key` from every other start."""
    taken = {key(config) for config in [*given, UNTUNED.config]}
    distinct = []
    for config in portfolio:
        if key(config) not in taken:
            taken.add(key(config))
            distinct.append(config)
    return distinct
