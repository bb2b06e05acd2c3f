import pytest

from coord.boosters import experience
from coord.client import resolve
from coord.schema.recipes import PREFIX


def features(config):
    return {name: value for name, value in config.items() if name.startswith(PREFIX) and value}


@pytest.mark.parametrize("rows", [1000, experience.QUICK_ROWS])
def test_space_holds_the_features_of_every_member(tables, rows):
    space = resolve({"data": tables["binary"]}).plan.space
    members = experience.members(rows, rows)
    wanted = [one for member in members for one in features(member).items()]
    assert wanted and [(k, v) for k, v in wanted if v not in space[k].values] == []


def test_long_tables_first_member_sees_all_columns_and_has_trees_for_the_sample():
    first, *_ = experience.members(8_000_000, first_rows=12_000)
    assert (first["feature_fraction"], first["num_leaves"]) == (1, 64)
    of_shorter_table = experience.members(100_000, first_rows=100_000)
    assert all(member.get("feature_fraction") != 1 for member in of_shorter_table)
