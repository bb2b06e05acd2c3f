"""What `auto` has learned from other tables. `benchmarks/learn.py` writes experience.json."""

import json
import math
from functools import cache
from pathlib import Path

from coord.schema import Config, Record

FILE = Path(__file__).with_name("experience.json")
MEMBERS_FILE = FILE.with_name("members.json")
MEMBERS_ROWS = 12_000  # The size of the tables that a blend's members were chosen on.
LEAVES_POWER = 0.4  # On a larger table, their leaves grow with this power of the rows.
LONG_TABLE = 50_000  # Rows.
LONG_TABLE_CHANGES = {"features.arithmetic": 12, "num_leaves": 48}
# The members draw few columns for a split, against overfitting. From so many rows time runs out
# first, so one member sees nearly all of them, and splits categories into larger sets.
QUICK_ROWS = 200_000
QUICK_CHANGES = {
    "num_leaves": 64,
    "feature_fraction": 1.0,
    "feature_fraction_bynode": 0.85,
    "max_cat_threshold": 16,
    "path_smooth": 200,
}
RATE = 0.08  # A member's learning rate is scaled by as much as a study's differs from this.


class Effect(Record):
    """What a dimension tends to do to the loss, along its range from -0.5 to 0.5."""

    relevance: float = 1.0  # How fast the loss stops being predictable along it.
    slope: float = 0.0
    bend: float = 0.0


class Portfolio(Record):
    rows: int  # The size of table that it was chosen for.
    configs: list[Config]  # The default booster's, in the order to try them.


class Experience(Record):
    portfolios: list[Portfolio]
    effects: dict[str, Effect]  # By the default booster's name for the dimension.

    def portfolio(self, rows: int) -> list[Config]:
        """Return the configurations that were chosen for the nearest size of table."""
        nearest = min(self.portfolios, key=lambda chosen: abs(math.log(chosen.rows / rows)))
        return nearest.configs


@cache
def load() -> Experience:
    return Experience.model_validate_json(FILE.read_bytes())


def members(rows: int, first_rows: int, is_sparse: bool = False) -> list[Config]:
    """Return a blend's portfolio, in the order to try it. `benchmarks/portfolio.py` chooses it.

    The table has `rows`. Its trees are sized for `first_rows`, which may be a sample of those.
    """
    by_name = json.loads(MEMBERS_FILE.read_bytes())
    configs = list(by_name.values())
    if rows >= LONG_TABLE:  # There is time for few members, so those that learn fast go first.
        fast = [by_name["large"] | LONG_TABLE_CHANGES, by_name["arith12"], by_name["means"]]
        configs = fast + configs
    if rows >= QUICK_ROWS and not is_sparse:
        configs = [by_name["plain"] | QUICK_CHANGES, *configs]
    if is_sparse:
        configs = [by_name["start"], *configs]
    growth = max(1, first_rows / MEMBERS_ROWS) ** LEAVES_POWER
    return [_grown(config, growth) for config in configs]


def _grown(config: Config, growth: float) -> Config:
    if "num_leaves" not in config:
        return config
    return config | {"num_leaves": round(config["num_leaves"] * growth)}
