"""Fit an operating point to (image, class) logits. Its scope margins are fitted apart."""

import dataclasses

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, logsumexp, softmax

from keras_pneumonia.store.operating_point import OperatingPoint

_MOST_REFERRED = 0.10
_ERRORS_TO_REFER = 0.9
_NARROWEST_BAND = 0.5
_MOST_IN_BAND_FOR_FINDINGS, _MOST_IN_CONFLICT = 0.17, 0.03
"""Findings are hard to learn, and a person can look again at only so many images."""
_LEAST_FINDING_SLOPE = 0.1
_MOST_REFUSED = 0.005
_STRAYS = 3
_CAUGHT_AT_LEAST = 0.95


def fit_classes(
    logits: np.ndarray, labels: np.ndarray, sensitivity: float | None
) -> OperatingPoint:
    """``labels`` are class numbers: 0 is healthy, and -1 a disease that the model lacks."""
    log_odds = logsumexp(logits[:, 1:], axis=1) - logits[:, 0]
    among_diseases = _scale(logits[labels > 0, 1:], labels[labels > 0] - 1)
    return _fit_disease(log_odds, labels != 0, sensitivity, *among_diseases)


def fit_findings(
    logits: np.ndarray, labels: np.ndarray, sensitivity: float | None
) -> OperatingPoint:
    """``labels`` is (image, class): 1 present, 0 absent, -1 unknown. Column 0 is health."""
    slope, intercepts = _scale_findings(logits[:, 1:], labels[:, 1:])
    point = _fit_disease(
        -logits[:, 0], labels[:, 0] == 0, sensitivity, slope, intercepts, _MOST_IN_BAND_FOR_FINDINGS
    )
    if len(intercepts) == 1:
        return dataclasses.replace(
            point,
            subtype_slope=point.slope,
            subtype_intercepts=[point.intercept],
            finding_thresholds=[point.threshold],
            one_finding=True,
        )
    log_odds = slope * logits[:, 1:] + intercepts
    cuts = logit(list(map(_finding_threshold, expit(log_odds).T, labels[:, 1:].T)))
    # A finding on a clearly negative image makes it uncertain, so few of those may have one.
    is_negative = expit(point.intercept - point.slope * logits[:, 0]) <= point.uncertain_between[0]
    excess = (log_odds - cuts).max(axis=1).clip(min=0) * is_negative
    thresholds = expit(cuts + np.quantile(excess, 1 - _MOST_IN_CONFLICT)).tolist()
    return dataclasses.replace(point, finding_thresholds=thresholds, doubts_unnamed=False)


def fit_likeliest(logits: np.ndarray, labels: np.ndarray) -> OperatingPoint:
    """For class numbers of which none is healthy. A low score is ``uncertain``."""
    slope, intercepts = _scale(logits, labels)
    chances = softmax(slope * logits + intercepts, axis=1)
    # The likeliest class is always to be doubted until it is likelier than all others together.
    log_odds = logit(chances.max(axis=1).clip(max=1 - 1e-9))
    sure_from = float(expit(_band(log_odds, wrong=chances.argmax(axis=1) != labels)))
    return OperatingPoint(1.0, 0.0, slope, intercepts, 0.0, [0.0, sure_from], [])


def _fit_disease(
    log_odds: np.ndarray,
    diseased: np.ndarray,
    sensitivity: float | None,
    subtype_slope: float,
    subtype_intercepts: list[float],
    most_in_band: float | None = None,
) -> OperatingPoint:
    binary = np.column_stack([np.zeros_like(log_odds), log_odds])
    slope, (_, intercept) = _scale(binary, diseased.astype(int))
    calibrated = slope * log_odds + intercept
    # With no healthy image to learn from, nearly all of the known ones must come out positive.
    cut = _cut(calibrated, diseased, sensitivity or (_CAUGHT_AT_LEAST if diseased.all() else None))
    distance = np.abs(calibrated - cut)
    band = _band(distance, wrong=(calibrated >= cut) != diseased)
    if most_in_band:
        band = min(band, float(np.quantile(distance, most_in_band)))
    return OperatingPoint(
        slope=slope,
        intercept=intercept,
        subtype_slope=subtype_slope,
        subtype_intercepts=subtype_intercepts,
        threshold=float(expit(cut)),
        uncertain_between=expit([cut - band, cut + band]).tolist(),
        scope_margins=[],
    )


def _scale(logits: np.ndarray, labels: np.ndarray) -> tuple[float, list[float]]:
    """Platt scaling for any number of classes: one slope, and an intercept for each."""
    classes = logits.shape[1]
    counts = np.bincount(labels, minlength=classes)
    if classes == 1 or not counts.all():
        return 1.0, [0.0] * classes
    # Platt's soft targets keep the slope finite when validation is separated perfectly.
    doubt = (1 / (counts + 2))[labels, None]
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

    def loss(parameters: np.ndarray) -> float:
        scaled = parameters[0] * logits.astype(float) + np.r_[0, parameters[1:]]
        return float(-(targets * log_softmax(scaled, axis=1)).sum(axis=1).mean())

    bounds = [(1e-3, None)] + [(None, None)] * (classes - 1)
    found = minimize(loss, np.eye(classes)[0], bounds=bounds, tol=1e-12).x
    return float(found[0]), [0.0, *found[1:].tolist()]


def _scale_findings(logits: np.ndarray, present: np.ndarray) -> tuple[float, list[float]]:
    """Platt scaling with one slope: a rare finding has too few images for its own."""
    ones, zeros = (present > 0).sum(axis=0), (present == 0).sum(axis=0)
    targets = np.where(present > 0, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    logits, is_known = logits.astype(float), present >= 0

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = parameters[0] * logits + parameters[1:]
        errors = (expit(scaled) - targets) * is_known
        value = (np.logaddexp(0, scaled) - targets * scaled).sum(where=is_known)
        return value, np.r_[(errors * logits).sum(), errors.sum(axis=0)]

    bounds = [(_LEAST_FINDING_SLOPE, None)] + [(None, None)] * logits.shape[1]
    found = minimize(loss, np.eye(len(bounds))[0], jac=True, bounds=bounds, tol=1e-12).x
    return float(found[0]), found[1:].tolist()


def _finding_threshold(chances: np.ndarray, present: np.ndarray) -> float:
    """For calibrated chances, F1 peaks at half its best value: steadier than the sample's peak."""
    chances, present = chances[present >= 0], present[present >= 0]
    if not present.any():
        return 0.5
    caught = present[np.argsort(-chances)].cumsum()
    return float((caught / (np.arange(1, len(caught) + 1) + present.sum())).max())


def _cut(log_odds: np.ndarray, diseased: np.ndarray, sensitivity: float | None) -> float:
    if sensitivity is None:
        # For calibrated scores, sensitivity + specificity peaks where the score is the prevalence.
        # That is far steadier than the peak of one sample's ROC curve.
        return float(logit(diseased.mean()))
    ranked = np.sort(log_odds[diseased])[::-1]
    last_caught = ranked[int(np.ceil(sensitivity * len(ranked) - 1e-9)) - 1]
    return float(last_caught - 1e-3)


def _band(distance: np.ndarray, wrong: np.ndarray) -> float:
    """Half the width of the ``uncertain`` band, in log-odds."""
    needed = np.quantile(distance[wrong], _ERRORS_TO_REFER) if wrong.any() else 0.0
    return float(max(min(needed, np.quantile(distance, _MOST_REFERRED)), _NARROWEST_BAND))


def scope_margins(scope_logits: np.ndarray) -> list[float]:
    """The network's own boundary, moved only as far as in-scope images need.

    A few strays, such as one sideways film, must not switch a check off.
    """
    excess = np.sort(scope_logits[:, 1:] - scope_logits[:, :1], axis=0)[::-1]
    allowed = min(max(round(_MOST_REFUSED * len(excess)), _STRAYS), len(excess) - 1)
    return [max(float(margin) + 1e-3, 0.0) for margin in excess[allowed]]
