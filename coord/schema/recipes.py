"""The dimensions of a blend's space that ask for generated features."""

from typing import Literal

from coord.schema.record import Config, Record

PREFIX = "features."
MOST_MEANS = 16  # So many single columns get target means,
MOST_CLASSES = 6  # for each of so many classes, which are the commonest.


class Wanted(Record):
    """The generated features that a member asks for.

    Each count is the most to keep, of the candidates that a pilot model finds useful.
    """

    arithmetic: int = 0
    chains: int = 0  # Formulas of three and four columns, which go on from those of two.
    means: bool = False  # Target means and counts, of each column that has repeated values.
    crosses: int = 0  # The same for two or three such columns together.
    subsets: int = 0  # Target means of random sets of columns, whose numbers are cut into bins.
    linear: Literal["off", "start", "score", "components"] = "off"
    network: bool = False  # Boosting starts from a small neural network.
    # It does not see the columns that rise or fall with time. Trees carry the latest level of
    # those into the future, which is wrong where a level comes back to its mean.
    timeless: bool = False

    @classmethod
    def of(cls, config: Config) -> "Wanted":
        """Return what a trial's configuration asks for."""
        asked = {
            name.removeprefix(PREFIX): value
            for name, value in config.items()
            if name.startswith(PREFIX)
        }
        return cls.model_validate(asked)

    @property
    def has_start(self) -> bool:
        """Whether the member starts from another model, whose scores it gets as a margin."""
        return self.network or self.linear == "start"

    def most_columns(self, features: int, classes: int) -> int:
        """Return the most columns that its formulas, means and crosses add to such a table."""
        groupings = self.crosses + (min(features, MOST_MEANS) if self.means else 0)
        means = min(classes, MOST_CLASSES) if classes > 2 else 1
        return self.arithmetic + self.chains + groupings * (means + 1)  # Each has a count too.

    def __bool__(self) -> bool:
        return bool(self.model_dump(exclude_defaults=True))


def without_unused(config: Config) -> Config:
    """Return a configuration without the features that are off."""
    unused = {PREFIX + name: value for name, value in Wanted().model_dump().items()}
    return {name: value for name, value in config.items() if (name, value) not in unused.items()}
