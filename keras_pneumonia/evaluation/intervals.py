"""95% intervals from resampling whole patients.

A statistic takes a matrix of weights, one row a resample and one column an image, so that a
thousand resamples cost a few matrix products.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

RESAMPLES = 2000
_CELLS_AT_ONCE = 4_000_000


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Statistic:
    compute: Callable[[np.ndarray], np.ndarray]
    rests_on: np.ndarray
    """The images whose number limits how sure a perfect result can be."""
    effect_of_unseen: Callable[[float], float] = float
    """How far the statistic moves if this share of such images is really wrong."""


def share(hits: np.ndarray, among: np.ndarray | None = None) -> Statistic:
    total = np.ones(len(hits), bool) if among is None else among
    return Statistic(lambda weights: (weights @ (hits & total)) / (weights @ total), total)


def f1(truth: np.ndarray, called: np.ndarray) -> Statistic:
    def compute(weights: np.ndarray) -> np.ndarray:
        return 2 * (weights @ (truth & called)) / (weights @ truth + weights @ called)

    return Statistic(compute, truth | called)


def auc(truth: np.ndarray, score: np.ndarray) -> Statistic:
    negatives = np.flatnonzero(~truth)[np.argsort(score[~truth])]
    below = np.searchsorted(score[negatives], score[truth], "left")
    up_to = np.searchsorted(score[negatives], score[truth], "right")

    def compute(weights: np.ndarray) -> np.ndarray:
        passed = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
        wins = (weights[:, truth] * (passed[:, below] + passed[:, up_to]) / 2).sum(axis=1)
        return wins / (passed[:, -1] * weights[:, truth].sum(axis=1))

    return Statistic(compute, min(truth, ~truth, key=np.count_nonzero))


def mean_of(statistics: Sequence[Statistic]) -> Statistic:
    """Of those that are defined in each resample."""

    def compute(weights: np.ndarray) -> np.ndarray:
        values = np.array([statistic.compute(weights) for statistic in statistics])
        return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)

    return Statistic(compute, np.any([statistic.rests_on for statistic in statistics], axis=0))


def score_bins(score: np.ndarray) -> np.ndarray:
    """(image, bin) membership in ten bins of equal width."""
    return np.eye(10)[np.minimum(score * 10, 9).astype(int)]


def calibration_error(truth: np.ndarray, score: np.ndarray) -> Statistic:
    gaps = score_bins(score) * (truth - score)[:, None]
    return Statistic(
        lambda weights: np.abs(weights @ gaps).sum(axis=1) / weights.sum(axis=1),
        np.ones(len(truth), bool),
    )


def estimate(statistics: dict[str, Statistic], patients: np.ndarray) -> dict[str, Estimate]:
    """Each statistic with its percentile interval. Undefined values are ``None``."""
    ids, owner = np.unique(patients, return_inverse=True)
    random = np.random.default_rng(0)
    rows = max(1, _CELLS_AT_ONCE // len(patients))
    draws: dict[str, list[np.ndarray]] = {name: [] for name in statistics}
    with np.errstate(invalid="ignore", divide="ignore"):
        for start in range(0, RESAMPLES, rows):
            chances = np.full(len(ids), 1 / len(ids))
            counts = random.multinomial(len(ids), chances, min(rows, RESAMPLES - start))
            weights = counts.astype(float)[:, owner]
            for name, statistic in statistics.items():
                draws[name].append(statistic.compute(weights))
        return {
            name: _summarise(statistic, np.concatenate(draws[name]), owner)
            for name, statistic in statistics.items()
        }


def _summarise(statistic: Statistic, draws: np.ndarray, patients: np.ndarray) -> Estimate:
    value = float(statistic.compute(np.ones((1, len(patients))))[0])
    if np.isnan(value):
        return {"value": None, "low": None, "high": None}
    low, high = np.nanpercentile(draws, [2.5, 97.5]).tolist()
    if low == high:
        # Resampling cannot invent an error that it never saw. The exact binomial bound can.
        count = max(len(np.unique(patients[statistic.rests_on])), 1)
        reach = statistic.effect_of_unseen(1 - 0.025 ** (1 / count))
        low, high = max(value - reach, 0.0), min(value + reach, 1.0)
    return {"value": value, "low": low, "high": high}
