"""XGBoost's part of reproduce.py."""

from coord.boosters.xgboost import info
from coord.schema import Config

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
params = info.with_tuples


def function(matrix: str, extras: dict[str, str], fits: list[Config], resumes: bool) -> str:
    if "weight" in extras and "group" in extras:  # XGBoost weighs queries, and not their rows.
        extras = extras | {"weight": 'rows.groupby("group", sort=False).weight.first()'}
    keywords = {"weight": "weight", "group": "group", "margin": "base_margin"}
    lines = "".join(f"\n        {keywords[role]}={code}," for role, code in extras.items())
    is_linear = any(one.get("booster") == "gblinear" for one in fits)
    return _FIT.format(
        matrix=matrix, extras=lines, categorical="[]" if is_linear else "categorical"
    )
