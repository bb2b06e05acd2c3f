import numpy as np
import pandas as pd
import pytest

from coord.client import resolve
from coord.errors import InputError

ROWS = np.arange(1000)
rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"day": ROWS // 5, "x": rng.normal(size=1000), "y": rng.normal(size=1000)})
AGENTS = np.where(ROWS % 10 < 7, np.array(["web", "phone"])[ROWS % 2], (ROWS // 500).astype(str))


def warnings(table, **data):
    study = {"data": {"train": table, "label": "y", "time": "day"} | data, "model": "lightgbm"}
    return [note for note in resolve(study).notes if note.is_warning]


def test_groups_that_span_the_time_are_named():
    table = TABLE.assign(agent=AGENTS)
    [said] = warnings(table, group="agent")
    assert '"web", "phone"' in said and "85% of the rows" in said
    with pytest.raises(InputError, match='data.folds: .*groups of "agent" span most of "day"'):
        warnings(table, group="agent", folds=4)


@pytest.mark.parametrize("folds", [{}, {"folds": 4}])
def test_brief_groups_need_no_warning(folds):
    assert warnings(TABLE.assign(stay=ROWS // 17), group="stay", **folds) == []


def test_rows_that_repeat_are_warned_of_only_if_folds_share_them():
    twice = pd.concat([TABLE, TABLE])
    assert warnings(twice, folds=3) == []
    [said] = warnings(twice, folds=3, time=None)
    assert "repeat another" in said
