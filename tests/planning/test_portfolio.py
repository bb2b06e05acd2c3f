import pytest

from coord.boosters import experience
from coord.client import resolve
from coord.schema.recipes import PREFIX


def features(config):
    return {name: value for name, value in config.items() if name.startswith(PREFIX) and value}


@pytest.mark.parametrize("rows", [1000, experience.LONG_TABLE])
def test_space_holds_the_features_of_every_member(tables, rows):
    space = resolve({"data": tables["binary"]}).plan.space
    wanted = [one for member in experience.members(rows) for one in features(member).items()]
    assert wanted and [(k, v) for k, v in wanted if v not in space[k].values] == []
