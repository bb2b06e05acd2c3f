"""CatBoost's part of reproduce.py."""

from coord.boosters.catboost import parameters
from coord.schema import Config

TRAIN_CALL = "catboost.train(train_set, params, num_boost_round={rounds})"
_FIT = """

def fit_catboost(rows, params, stages):{classes}
    categories = [features[index] for index in categorical]
    table = rows[[name for name in features if name not in categories]].astype("float32")
    table = table.assign(**rows[categories].fillna(-1).astype(int).astype(str))
    data = catboost.Pool(
        table,
        rows.label,{extras}
        cat_features=categories,
    )
    data.quantize(**{{name: params[name] for name in {binning!r} if name in params}})
    # A job that resumes goes on as if it had not stopped, so only the first seed counts.
    whole = {{"iterations": stages[-1][0], "random_seed": stages[0][1]}}
    return catboost.CatBoost(params | whole).fit(data)
"""
_ALL_CLASSES = """
    rows = rows.assign(weight=rows.get("weight", 1.0))
    for label in sorted(set(range(params["classes_count"])) - set(rows.label)):
        rows = pandas.concat([rows, rows[:1].assign(label=label, weight=0.0)], ignore_index=True)"""


def function(matrix: str, extras: dict[str, str], fits: list[Config], resumes: bool) -> str:
    has_several_classes = any("classes_count" in params for params in fits)
    weight = extras.get("weight")
    if has_several_classes and not weight:
        weight = "rows.weight"  # A class that the rows lack gets a row of no weight.
    arguments = {"weight": weight, "baseline": extras.get("margin")}
    if "group" in extras:
        if arguments.pop("weight"):  # CatBoost weighs queries, and not their rows.
            arguments["group_weight"] = 'rows.groupby("group").weight.transform("last")'
        arguments["group_id"] = "rows.group.astype(int)"
    lines = "".join(f"\n        {name}={code}," for name, code in arguments.items() if code)
    classes = _ALL_CLASSES if has_several_classes else ""
    return _FIT.format(classes=classes, extras=lines, binning=parameters.BINNING)


def params(params: Config) -> Config:
    renamed = {"random_seed" if key == "seed" else key: value for key, value in params.items()}
    return parameters.native(renamed) | {"allow_writing_files": False}
