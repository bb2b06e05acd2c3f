"""XGBoost's part of reproduce.py."""

from coord.boosters.xgboost.parameters import is_linear, with_tuples
from coord.schema import Config

TRAIN_CALL = "xgboost.train(params, train_set, num_boost_round={rounds})"
_KEYWORDS = {"weight": "weight", "group": "group", "margin": "base_margin"}
_FIT = """

def fit_xgboost(rows, params, stages):
    data = xgboost.DMatrix(
        {matrix},
        rows.label,{extras}
        feature_types=["c" if i in {categorical} else "q" for i in range(len(features))],
        enable_categorical=True,
    )
    booster, done = None, 0
    for last_round, seed in stages:
        seeded = params | {{"seed": seed}}
        booster = xgboost.train(seeded, data, last_round - done, xgb_model=booster)
        done = last_round
    return booster
"""
params = with_tuples


def function(matrix: str, extras: dict[str, str], fits: list[Config], resumes: bool) -> str:
    if "weight" in extras and "group" in extras:  # XGBoost weighs queries, and not their rows.
        extras = extras | {"weight": 'rows.groupby("group", sort=False).weight.first()'}
    lines = "".join(f"\n        {_KEYWORDS[role]}={code}," for role, code in extras.items())
    categorical = "[]" if any(map(is_linear, fits)) else "categorical"
    return _FIT.format(matrix=matrix, extras=lines, categorical=categorical)
