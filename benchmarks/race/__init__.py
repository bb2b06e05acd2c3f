"""Race coord against its peers: the same table, cores and wall-clock time, one at a time."""

from typing import NamedTuple


class Entrant(NamedTuple):
    module: str
    caption: str
    environment: str | None = None  # The option that names its own Python.


ENTRANTS = {
    "coord": Entrant("ours", "coord"),
    "best": Entrant("ours", "coord, whole blend"),
    "single": Entrant("ours", "coord, one model"),
    "xgboost": Entrant("ours", "coord, XGBoost"),
    "released": Entrant("ours", "an earlier coord", "released"),
    "autogluon": Entrant("autogluon_best", "AutoGluon", "autogluon"),
    "catboost": Entrant("catboost_default", "CatBoost"),
    "optuna": Entrant("optuna_tpe", "Optuna"),
    "optuna-xgboost": Entrant("optuna_xgboost", "Optuna, XGBoost"),
    "flaml": Entrant("flaml_cfo", "FLAML"),
    "tune": Entrant("tune_asha", "Ray Tune"),
    "stock": Entrant("stock_bohb", "stock stack"),
    "untuned": Entrant("untuned", "untuned"),
}
PEERS = [name for name, entrant in ENTRANTS.items() if entrant.module != "ours"]
