"""The dimensions of a blend's space that ask for generated features."""

from typing import Literal

from coord.schema.record import Config, Record

PREFIX = "features."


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

    def __bool__(self) -> bool:
        return bool(self.model_dump(exclude_defaults=True))


def without_unused(config: Config) -> Config:
    """Return a configuration without the features that are off."""
    unused = {PREFIX + name: value for name, value in Wanted().model_dump().items()}
    return {name: value for name, value in config.items() if (name, value) not in unused.items()}
