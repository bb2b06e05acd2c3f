"""The dimensions of a blend's space that ask for generated features."""

from typing import Literal

from coord.schema.record import Config, Record

PREFIX = "features."


class Wanted(Record):
    """Each count is the most to keep, of the candidates that a pilot model finds useful."""

    arithmetic: int = 0
    means: bool = False  # Target means and counts, of each column that has repeated values.
    crosses: int = 0  # The same for two or three such columns together.
    linear: Literal["off", "start", "score", "components"] = "off"
    network: bool = False  # Boosting starts from a small neural network.
    # It does not see the columns that rise or fall with time. Trees carry the latest level of
    # those into the future, which is wrong where a level comes back to its mean.
    timeless: bool = False

    @classmethod
    def of(cls, config: Config) -> "Wanted":
        return cls(**{k.removeprefix(PREFIX): v for k, v in config.items() if k.startswith(PREFIX)})

    def __bool__(self) -> bool:
        return bool(self.model_dump(exclude_defaults=True))


def without_unused(config: Config) -> Config:
    """Without the features that are off, so that a plain trial's is just a booster's parameters."""
    unused = {PREFIX + name: value for name, value in Wanted().model_dump().items()}
    return {name: value for name, value in config.items() if (name, value) not in unused.items()}
