"""The function that function.json tunes. Its budget is the number of trees."""

from typing import Any

from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score


def score(config: dict[str, Any], budget: int) -> float:
    forest = RandomForestClassifier(n_estimators=budget, random_state=0, **config)
    return float(cross_val_score(forest, *load_wine(return_X_y=True), cv=3).mean())
