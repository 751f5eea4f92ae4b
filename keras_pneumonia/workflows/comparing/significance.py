"""Do the models really differ? Each test takes every model's accuracy on the same folds."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

Accuracies = Mapping[str, Sequence[float]]


def anova(accuracies: Accuracies) -> dict[str, float] | None:
    """One-way, as in SqueezeViX-Net's paper. It takes folds for independent, which they are not."""
    groups = list(accuracies.values())
    if len(groups) < 2 or not any(np.ptp(group) for group in groups):
        return None
    test = stats.f_oneway(*groups)
    return {"f": float(test.statistic), "p": float(test.pvalue)}


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for the number of tests.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return stepped[np.argsort(order)].clip(max=1).tolist()


def paired_tests(accuracies: Accuracies) -> list[dict[str, Any]]:
    """Nadeau and Bengio's t-test, whose variance allows for the folds' shared training images."""
    rows: list[dict[str, Any]] = []
    for first, second in itertools.combinations(accuracies, 2):
        gaps = np.subtract(accuracies[first], accuracies[second])
        folds, gap = len(gaps), float(gaps.mean())
        error = float(np.sqrt((1 / folds + 1 / (folds - 1)) * gaps.var(ddof=1)))
        reach = error * float(stats.t.ppf(0.975, folds - 1))
        # A few folds that happen to agree exactly are no evidence.
        p = 2 * float(stats.t.sf(abs(gap) / error, folds - 1)) if error > 1e-12 else 1.0
        interval = {"value": gap, "low": gap - reach, "high": gap + reach}
        rows.append({"first": first, "second": second, "difference": interval, "p": p})
    corrected = holm([row["p"] for row in rows]) if rows else []
    return [row | {"p_holm": p} for row, p in zip(rows, corrected, strict=True)]
