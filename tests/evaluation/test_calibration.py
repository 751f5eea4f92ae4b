import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from keras_pneumonia.evaluation.calibration import fit_classes, fit_findings, scope_margins

RANDOM = np.random.default_rng(0)
ODDS = RANDOM.normal(0, 3, 20_000)
LABELS = (RANDOM.random(len(ODDS)) < expit(0.5 * ODDS + 1)).astype(int)


def fitted(odds=ODDS, labels=LABELS, sensitivity=None):
    logits = np.column_stack([np.zeros(len(odds)), odds])
    point = fit_classes(logits, labels, sensitivity)
    return point, expit(point.slope * odds + point.intercept)


def test_a_known_miscalibration_is_recovered():
    point, _ = fitted()
    assert (point.slope, point.intercept) == pytest.approx((0.5, 1), abs=0.04)
    assert point.threshold == pytest.approx(LABELS.mean())
    low, high = point.uncertain_between
    assert low < point.threshold < high


@given(st.floats(0.05, 0.999))
def test_the_sensitivity_asked_for_is_met_and_not_overshot(wanted):
    point, score = fitted(ODDS[:400], LABELS[:400], wanted)
    caught = score[LABELS[:400] == 1] >= point.threshold
    assert wanted - 1e-9 <= caught.mean() <= wanted + 3 / len(caught)


def test_perfect_separation_does_not_give_certainty():
    _, score = fitted(np.repeat([-4.0, 4.0], 8), np.repeat([0, 1], 8))
    assert score[[0, -1]] == pytest.approx([0.1, 0.9], abs=1e-3)


@given(st.floats(0, 4), st.integers(1, 14))
def test_few_answers_about_findings_are_uncertain_however_weak_the_network(skill, count):
    random = np.random.default_rng(0)
    present = random.random((600, count)) < 0.06
    labels = np.column_stack([~present.any(axis=1), present]).astype(int)
    logits = skill * labels + random.normal(size=labels.shape)
    point = fit_findings(logits, labels, None)
    score, (low, high) = (
        expit(point.intercept - point.slope * logits[:, 0]),
        point.uncertain_between,
    )
    chances = expit(point.subtype_slope * logits[:, 1:] + point.subtype_intercepts)
    has_finding = (chances > point.finding_thresholds).any(axis=1) & (not point.one_finding)
    uncertain = (low < score) & (score < high) | has_finding & (score < point.threshold)
    assert low < point.threshold < high and uncertain.mean() <= 0.21


def test_scope_widens_for_a_site_but_not_for_a_stray():
    stray = np.r_[9.0, np.full(99, -5.0)]
    assert scope_margins(np.column_stack([0 * stray, stray])) == [0]
    site = np.linspace(-1, 2, 100)
    (margin,) = scope_margins(np.column_stack([0 * site, site]))
    assert (site > margin).sum() == 3
