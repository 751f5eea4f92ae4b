"""The papers' classical baselines, on a network's pooled features."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

_LEAST_PROBABILITY = 1e-3

CLASSICAL: dict[str, Callable[[], Any]] = {
    "svm": lambda: svm.SVC(class_weight="balanced"),
    "knn": lambda: neighbors.KNeighborsClassifier(10, weights="distance"),
    "random_forest": lambda: ensemble.RandomForestClassifier(class_weight="balanced"),
    "naive_bayes": naive_bayes.GaussianNB,
    "logistic": lambda: linear_model.LogisticRegression(class_weight="balanced", max_iter=1000),
    "decision_tree": lambda: tree.DecisionTreeClassifier(min_samples_leaf=5),
    "bagged_trees": lambda: ensemble.BaggingClassifier(n_estimators=30),
    "gradient_boosting": ensemble.HistGradientBoostingClassifier,
    "lda": lambda: discriminant_analysis.LinearDiscriminantAnalysis("lsqr", "auto"),
    "mlp": lambda: MLPClassifier(alpha=0.1),
}


def fit_classical(name: str, features: np.ndarray, labels: np.ndarray, seed: int) -> Pipeline:
    model = CLASSICAL[name]()
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    return make_pipeline(StandardScaler(), model).fit(features, labels)


def logits_of(model: Pipeline, features: np.ndarray) -> np.ndarray:
    if not hasattr(model, "decision_function"):
        return np.log(model.predict_proba(features) + _LEAST_PROBABILITY)
    margins = model.decision_function(features)
    return margins if margins.ndim == 2 else np.column_stack([0 * margins, margins])
