"""Fit Mantaray's support vector regressors to a trained network's features."""

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

MOST_IMAGES = 5000


def fit_svr(features: np.ndarray, targets: np.ndarray, gamma: float = 1) -> list[np.ndarray]:
    """One regressor for each 0-or-1 column of ``targets``, as the weights of an ``SVRHead``."""
    scaler = StandardScaler().fit(features)
    standard = scaler.transform(features)
    gamma /= standard.shape[1] * (standard.var() or 1)
    coefficients, intercepts = np.zeros(targets.shape), []
    for column, target in enumerate(targets.T):
        regressor = SVR(C=1, epsilon=0.1, gamma=gamma).fit(standard, target)
        coefficients[regressor.support_, column] = regressor.dual_coef_[0]
        intercepts.append(regressor.intercept_[0])
    used, root = coefficients.any(axis=1), gamma**0.5
    arrays = (
        scaler.mean_,
        root / scaler.scale_,
        root * standard[used],
        coefficients[used],
        intercepts,
    )
    return [np.asarray(array, np.float32) for array in arrays]
