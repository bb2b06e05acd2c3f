"""LightGBM's part of reproduce.py."""

from coord.schema import Config

TRAIN_CALL = "lightgbm.train(params, train_set, num_boost_round={rounds})"
_KEYWORDS = {"weight": "weight", "group": "group", "margin": "init_score"}
_FIT = """

def fit_lightgbm(rows, params, stages):
    data = lightgbm.Dataset(
        {matrix},
        rows.label,{extras}
        categorical_feature=categorical,
        params=params,
        free_raw_data=False,
    ).construct()  # Before the seed is set, which would change the bins.{margin}
    booster = None
    for last_round, seed in stages:
        booster = lightgbm.train(
            params | {{"seed": seed}}, data, 1, init_model=booster, keep_training_booster=True
        )
        for _ in range(30 * last_round):  # A round that finds no split does not count.
            if booster.current_iteration() >= last_round:
                break
            booster.update()
    return booster
"""
_KEEP_MARGIN = """
    # On resuming, LightGBM puts the model's scores in the margin's place: add it again.
    margin = data.get_init_score().ravel("F")
    data.set_init_score = lambda scores: data.set_field("init_score", scores + margin)"""


def function(matrix: str, extras: dict[str, str], fits: list[Config], resumes: bool) -> str:
    lines = "".join(f"\n        {_KEYWORDS[role]}={code}," for role, code in extras.items())
    keep_margin = _KEEP_MARGIN if resumes and "margin" in extras else ""
    return _FIT.format(matrix=matrix, extras=lines, margin=keep_margin)


def params(params: Config) -> Config:
    return params | {"verbosity": -1}
