"""The arena's ratings."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.arena import standings
from benchmarks.arena.__main__ import noise_of


def test_entry_that_wins_three_tables_in_four_leads_by_the_odds_of_that():
    errors = pd.DataFrame({standings.ANCHOR: [2, 2, 2, 2], "other": [1, 1, 1, 3]})
    ratings = standings.elo(errors)
    assert ratings[standings.ANCHOR] == pytest.approx(1000)
    assert ratings["other"] == pytest.approx(1000 + 400 * np.log10(3), abs=2)


def test_tie_is_half_a_win():
    errors = pd.DataFrame({standings.ANCHOR: [2, 2, 2], "other": [1, 2, 3]})
    assert standings.elo(errors).tolist() == pytest.approx([1000, 1000])


def test_noise_of_rmse_is_what_theory_gives_for_normal_errors():
    errors = np.random.default_rng(1).normal(0, 3, 5000)
    in_theory = 3 / (2 * 5000) ** 0.5
    assert noise_of("regression", np.zeros(5000), errors) == pytest.approx(in_theory, rel=0.15)


def test_more_time_counts_as_worse_only_beyond_the_noise():
    def runs(seconds, **errors):
        return [standings.Run(name, seconds, errors[name], 1, 1, {}, 0.1) for name in errors]

    shorter = runs(60, better=2, level=2, worse=2, unfinished=2)
    said = standings.more_time(shorter, runs(600, better=1.9, level=2.08, worse=2.12))
    assert "600 s beat 60 s on 1 of 3 tables" in said and "noise on 1." in said
