"""CatBoost's part of reproduce.py."""

from coord.boosters.catboost import info
from coord.schema import Config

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
    has_classes = any("classes_count" in one for one in fits)
    weight = extras.get("weight", "rows.weight" if has_classes else None)
    keywords = {"weight": weight, "baseline": extras.get("margin")}
    if "group" in extras:  # CatBoost weighs queries, and not their rows.
        last = weight and 'rows.groupby("group").weight.transform("last")'
        keywords |= {"weight": None, "group_weight": last, "group_id": "rows.group.astype(int)"}
    lines = "".join(f"\n        {key}={code}," for key, code in keywords.items() if code)
    return _FIT.format(classes=_ALL_CLASSES * has_classes, extras=lines, binning=info.BINNING)


def params(params: Config) -> Config:
    named = {"random_seed" if key == "seed" else key: value for key, value in params.items()}
    return info.native(named) | {"allow_writing_files": False}
