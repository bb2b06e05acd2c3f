"""scikit-learn estimators. Each fit is a study, and all fits share one warm stack."""

from coord.estimators.kinds import Classifier, Regressor
