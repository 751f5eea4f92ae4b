import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from keras_pneumonia.evaluation.calibration import fit_operating_point

RANDOM = np.random.default_rng(0)
ODDS = RANDOM.normal(0, 3, 20_000)
LABELS = (RANDOM.random(len(ODDS)) < expit(0.5 * ODDS + 1)).astype(int)


def fitted(odds=ODDS, labels=LABELS, sensitivity=None, excess=-5.0):
    logits = np.column_stack([np.zeros(len(odds)), odds])
    scope = np.column_stack([np.zeros(len(odds)), np.broadcast_to(excess, len(odds))])
    point = fit_operating_point(logits, scope, labels, sensitivity)
    return point, expit(point.slope * odds + point.intercept)


def test_a_known_miscalibration_is_recovered():
    point, _ = fitted()
    assert (point.slope, point.intercept) == pytest.approx((0.5, 1), abs=0.04)
    assert point.threshold == pytest.approx(LABELS.mean())
    low, high = point.uncertain_between
    assert low < point.threshold < high
    assert point.scope_margins == [0]


@given(st.floats(0.05, 0.999))
def test_the_sensitivity_asked_for_is_met_and_not_overshot(wanted):
    point, score = fitted(ODDS[:400], LABELS[:400], wanted)
    caught = score[LABELS[:400] == 1] >= point.threshold
    assert wanted - 1e-9 <= caught.mean() <= wanted + 3 / len(caught)


def test_perfect_separation_does_not_give_certainty():
    _, score = fitted(np.repeat([-4.0, 4.0], 8), np.repeat([0, 1], 8))
    assert score[[0, -1]] == pytest.approx([0.1, 0.9], abs=1e-3)


def test_scope_widens_for_a_site_but_not_for_a_stray():
    stray = np.r_[9.0, np.full(99, -5.0)]
    assert fitted(ODDS[:100], LABELS[:100], excess=stray)[0].scope_margins == [0]
    site = np.linspace(-1, 2, 100)
    (margin,) = fitted(ODDS[:100], LABELS[:100], excess=site)[0].scope_margins
    assert (site > margin).sum() == 3
