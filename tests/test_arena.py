"""The arena's ratings."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.arena import standings


def test_entry_that_wins_three_tables_in_four_leads_by_the_odds_of_that():
    errors = pd.DataFrame({standings.ANCHOR: [2, 2, 2, 2], "other": [1, 1, 1, 3]})
    ratings = standings.elo(errors)
    assert ratings[standings.ANCHOR] == pytest.approx(1000)
    assert ratings["other"] == pytest.approx(1000 + 400 * np.log10(3), abs=2)


def test_tie_is_half_a_win():
    errors = pd.DataFrame({standings.ANCHOR: [2, 2, 2], "other": [1, 2, 3]})
    assert standings.elo(errors).tolist() == pytest.approx([1000, 1000])
