"""95% intervals that count patients, not images.

A proportion gets Korn and Graubard's interval: the exact binomial one, for the number of
independent images that would be as informative. Any other statistic gets percentiles of 2,000
resamples of whole patients. No interval reaches less far than that of a perfect result would.

A statistic takes a matrix of weights, one row a resample and one column an image, so that all
resamples cost a few matrix products. SciPy loads late, since ``predict`` imports this module.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

RESAMPLES = 2000
_TAIL = 0.025
_CELLS_AT_ONCE = 4_000_000
_QUANTILES = (np.arange(400) + 0.5) / 400


class Estimate(TypedDict):
    """A value and its interval. All three are ``None`` where the value is undefined."""

    value: float | None
    low: float | None
    high: float | None


UNDEFINED: Estimate = {"value": None, "low": None, "high": None}


@dataclass(frozen=True)
class Statistic:
    compute: Callable[[np.ndarray], np.ndarray]
    """(resamples, images) weights to one value for each resample."""
    rests_on: np.ndarray
    """(images,) true for those whose number limits how sure a perfect result can be."""
    largest: float = 1.0


@dataclass(frozen=True)
class Proportion:
    """Of (images,) ``counts`` things on each image, ``hits`` were successes."""

    hits: np.ndarray
    counts: np.ndarray

    def __post_init__(self) -> None:
        if self.hits.shape != self.counts.shape or self.hits.ndim != 1:
            raise ValueError(
                f"hits is {self.hits.shape} and counts {self.counts.shape}; expected one of each "
                "for every image"
            )

    def compute(self, weights: np.ndarray) -> np.ndarray:
        return (weights @ self.hits) / (weights @ self.counts)

    def as_if_independent(self, patients: np.ndarray) -> tuple[float, float]:
        """The successes and trials of a binomial experiment that is as informative as this one."""
        from scipy.special import stdtrit

        owner = np.unique(patients, return_inverse=True)[1]
        hits, counts = (np.bincount(owner, values) for values in (self.hits, self.counts))
        total, people = counts.sum(), np.count_nonzero(counts)
        share = hits.sum() / total
        spread = np.square(hits - share * counts).sum() / total**2
        trials = fewest = _independent_patients(counts)
        if spread > 1e-18:
            widening = (stdtrit(total - 1, _TAIL) / stdtrit(people - 1, _TAIL)) ** 2
            trials = np.clip(share * (1 - share) / spread * widening, fewest, total)
        return float(share * trials), float(trials)


Measure = Statistic | Proportion


def share(hits: np.ndarray, among: np.ndarray | None = None) -> Proportion:
    """The share of images that are ``hits``, of all or of those ``among``."""
    total = np.ones(len(hits), bool) if among is None else among
    return Proportion((hits & total).astype(float), total.astype(float))


def f1(truth: np.ndarray, called: np.ndarray) -> Statistic:
    def compute(weights: np.ndarray) -> np.ndarray:
        return 2 * (weights @ (truth & called)) / (weights @ truth + weights @ called)

    return Statistic(compute, truth | called)


def auc(truth: np.ndarray, score: np.ndarray, among: np.ndarray | None = None) -> Statistic:
    """The chance that an image with ``truth`` scores above one without."""
    known = np.ones(len(truth), bool) if among is None else among
    is_positive, is_negative = truth & known, ~truth & known
    negatives = np.flatnonzero(is_negative)[np.argsort(score[is_negative])]
    below = np.searchsorted(score[negatives], score[is_positive], "left")
    up_to = np.searchsorted(score[negatives], score[is_positive], "right")

    def compute(weights: np.ndarray) -> np.ndarray:
        passed = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
        wins = (weights[:, is_positive] * (passed[:, below] + passed[:, up_to]) / 2).sum(axis=1)
        return wins / (passed[:, -1] * weights[:, is_positive].sum(axis=1))

    return Statistic(compute, min(is_positive, is_negative, key=np.count_nonzero))


def mean_of(statistics: Sequence[Statistic]) -> Statistic:
    """The mean of those that are defined in each resample."""

    def compute(weights: np.ndarray) -> np.ndarray:
        values = np.array([statistic.compute(weights) for statistic in statistics])
        return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)

    return Statistic(compute, np.any([statistic.rests_on for statistic in statistics], axis=0))


def average(values: np.ndarray, counts: np.ndarray, largest: float = 1.0) -> Statistic:
    """The sum of each image's ``values`` over the sum of its ``counts``."""
    return Statistic(lambda weights: (weights @ values) / (weights @ counts), counts > 0, largest)


def score_bins(score: np.ndarray) -> np.ndarray:
    """(image, bin) membership in ten bins of equal width."""
    return np.eye(10)[np.minimum(score * 10, 9).astype(int)]


def calibration_error(truth: np.ndarray, score: np.ndarray) -> Statistic:
    gaps = score_bins(score) * (truth - score)[:, None]
    return Statistic(
        lambda weights: np.abs(weights @ gaps).sum(axis=1) / weights.sum(axis=1),
        np.ones(len(truth), bool),
    )


def resamples(patients: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks of (resamples, images) weights, the same on every call."""
    ids, owner = np.unique(patients, return_inverse=True)
    random, chances = np.random.default_rng(0), np.full(len(ids), 1 / len(ids))
    rows = max(1, _CELLS_AT_ONCE // len(patients))
    for start in range(0, RESAMPLES, rows):
        counts = random.multinomial(len(ids), chances, min(rows, RESAMPLES - start))
        yield counts.astype(float)[:, owner]


def value_of(measure: Measure, images: int) -> float:
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(measure.compute(np.ones((1, images)))[0])


def estimate(measures: Mapping[str, Measure], patients: np.ndarray) -> dict[str, Estimate]:
    """Each measure's value and interval.

    Args:
        measures: By name, from ``share``, ``auc`` and the like.
        patients: (images,) ids. One patient's images are not independent.

    >>> found = estimate({"accuracy": share(np.arange(20) < 19)}, np.arange(20))["accuracy"]
    >>> [round(value, 3) for value in found.values()]
    [0.95, 0.751, 0.999]
    """
    draws: dict[str, list[np.ndarray]] = {
        name: [] for name, measure in measures.items() if isinstance(measure, Statistic)
    }
    with np.errstate(invalid="ignore", divide="ignore"):
        for weights in resamples(patients) if draws else []:
            for name, values in draws.items():
                values.append(measures[name].compute(weights))
    return {name: _summary(one, draws.get(name, []), patients) for name, one in measures.items()}


def _summary(measure: Measure, draws: list[np.ndarray], patients: np.ndarray) -> Estimate:
    value = value_of(measure, len(patients))
    if np.isnan(value):
        return UNDEFINED
    if isinstance(measure, Proportion):
        lower, upper = _fiducial(measure, patients, np.array([_TAIL, 1 - _TAIL]))
        return {"value": value, "low": float(lower[0]), "high": float(upper[1])}
    low, high = np.nanpercentile(np.concatenate(draws), [100 * _TAIL, 100 - 100 * _TAIL]).tolist()
    # Resampling cannot invent an error that it never saw. The exact binomial bound can.
    reach = 1 - _TAIL ** (1 / max(len(np.unique(patients[measure.rests_on])), 1))
    if low == high:
        low, high = max(value - reach, 0.0), min(value + reach, measure.largest)
    low, high = min(low, value, measure.largest - reach), max(high, value, reach)
    return {"value": value, "low": low, "high": high}


def _independent_patients(counts: np.ndarray) -> float:
    """Kish's number: what a sample is worth if each patient's images always agree."""
    return float(counts.sum() ** 2 / np.square(counts).sum())


def _fiducial(
    proportion: Proportion, patients: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles of the two beta distributions behind Clopper and Pearson's bounds."""
    from scipy.special import betaincinv

    hits, trials = proportion.as_if_independent(patients)
    misses = trials - hits
    owner = np.unique(patients, return_inverse=True)[1]
    fewest = _independent_patients(np.bincount(owner, proportion.counts))
    lower = betaincinv(hits, misses + 1, levels) if hits > 1e-9 else 0 * levels
    upper = betaincinv(hits + 1, misses, levels) if misses > 1e-9 else 0 * levels + 1
    perfect_lower, perfect_upper = levels ** (1 / fewest), 1 - (1 - levels) ** (1 / fewest)
    return np.minimum(lower, perfect_lower), np.maximum(upper, perfect_upper)


def predictive_value(
    truth: np.ndarray, called: np.ndarray, prior: float, patients: np.ndarray
) -> Estimate:
    """By Bayes's rule: how often a call is right where ``prior`` of all images have the ``truth``.

    The interval melds the exact intervals of the two rates (Fay, Proschan and Brittain 2015).
    """

    def bayes(found: np.ndarray, false: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return prior * found / (prior * found + (1 - prior) * false)

    rates = share(called, truth), share(called, ~truth)
    value = float(bayes(*np.array([value_of(rate, len(truth)) for rate in rates])))
    if np.isnan(value):
        return UNDEFINED
    found, false = (_fiducial(rate, patients, _QUANTILES) for rate in rates)
    return {
        "value": value,
        "low": float(np.quantile(bayes(found[0][:, None], false[1]), _TAIL)),
        "high": float(np.quantile(bayes(found[1][:, None], false[0]), 1 - _TAIL)),
    }
