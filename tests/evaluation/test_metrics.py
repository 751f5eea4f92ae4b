import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from chest_datasets.examples import Examples
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.evaluation.metrics import measure
from keras_pneumonia.evaluation.scored import Scored


def scored(truth, score, status=None, age=None):
    truth, score, count = np.array(truth), np.array(score), len(truth)
    blank = np.full(count, "")
    age = np.array(age or [np.nan] * count)
    examples = Examples(blank, blank, np.arange(count), blank, blank, age, *[blank] * 5)
    outputs = {
        "score": score,
        "label": (score >= 0.5).astype(int),
        "probabilities": np.column_stack([1 - score, score]),
        "status": np.array(status or [0] * count),
    }
    return Scored(examples, ["normal", "tb"], truth, outputs)


def test_figures_by_hand():
    truth, score = [1, 1, 1, 1, 0, 0], [0.95, 0.95, 0.75, 0.25, 0.65, 0.05]
    results = measure(scored(truth, score, [2, 0, 0, 1, 0, 0], [1, 1, 30, 30, 30, np.nan]), 0.1)
    expected = {
        "accuracy": 4 / 6,
        "sensitivity": 3 / 4,
        "specificity": 1 / 2,
        "precision": 3 / 4,
        "f1": 3 / 4,
        "auc": 7 / 8,
        "calibration_error": (0.1 + 0.25 + 0.75 + 0.65 + 0.05) / 6,
        "refused": 1 / 6,
        "uncertain": 1 / 6,
        "accuracy_when_ok": 3 / 4,
        "accuracy_refusals_as_errors": 3 / 6,
    }
    assert {key: results[key]["value"] for key in expected} == pytest.approx(expected)
    assert results["confusion"]["counts"] == [[1, 1], [1, 3]]
    (values,) = results["predictive_values"]
    assert values["positive"]["value"] == pytest.approx(0.075 / (0.075 + 0.45))
    assert values["negative"]["value"] == pytest.approx(0.45 / (0.45 + 0.025))
    ages = results["groups"].pop("age")
    assert {name: row["accuracy"]["value"] for name, row in ages.items()} == pytest.approx(
        {"under 2": 1, "18 to 39": 1 / 3, "not recorded": 1}
    )
    assert ages["under 2"]["auc"]["value"] is None
    assert not results["groups"]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 3)), max_size=30))
def test_weighted_statistics_equal_scikit_learn(rows):
    truth, score, weight = map(np.array, zip(*rows, (True, 2, 1), (False, 3, 1), strict=True))
    weights = weight[None].astype(float)
    assert intervals.auc(truth, score).compute(weights)[0] == pytest.approx(
        metrics.roc_auc_score(truth, score, sample_weight=weight)
    )
    assert intervals.f1(truth, score > 2).compute(weights)[0] == pytest.approx(
        metrics.f1_score(truth, score > 2, sample_weight=weight)
    )


def test_intervals_count_patients_rather_than_images():
    hits = np.arange(100) < 70
    expected = stats.binom.interval(0.95, 100, 0.7)
    for copies in (1, 10):
        statistic = intervals.share(np.repeat(hits, copies))
        found = intervals.estimate({"x": statistic}, np.repeat(np.arange(100), copies))["x"]
        assert (100 * found["low"], 100 * found["high"]) == pytest.approx(expected, abs=1.1)


def test_a_perfect_result_still_has_an_interval():
    results = measure(scored([1] * 20 + [0] * 10, [0.9] * 20 + [0.1] * 10), 0.02)
    worst = stats.binomtest(10, 10).proportion_ci().low
    assert results["specificity"]["low"] == pytest.approx(worst)
    positive = results["predictive_values"][0]["positive"]
    assert positive["low"] == pytest.approx(0.02 / (0.02 + 0.98 * (1 - worst)))
