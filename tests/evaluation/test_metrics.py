import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from chest_datasets.examples import Examples
from interval_coverage import coverage
from keras_pneumonia import tasks
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.evaluation.paired import compare_paired
from keras_pneumonia.evaluation.scored import Scored


def measure(scored, prevalence):
    return tasks.named("binary").measure(scored, None, prevalence)


def scored(truth, score, status=None, age=None):
    truth, score, count = np.array(truth), np.array(score), len(truth)
    blank = np.full(count, "")
    age = np.array(age or [np.nan] * count)
    examples = Examples(
        blank, np.array(["normal", "tb"])[truth], np.arange(count), blank, blank, age, *[blank] * 5
    )
    outputs = {
        "score": score,
        "label": (score >= 0.5).astype(int),
        "probabilities": np.column_stack([1 - score, score]),
        "status": np.array(status or [0] * count),
    }
    return Scored(examples, ["normal", "tb"], "normal", outputs)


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


@pytest.mark.parametrize(("right", "count"), [(70, 100), (19, 20), (20, 20), (0, 9)])
@pytest.mark.parametrize("copies", [1, 10])
def test_a_proportion_has_the_exact_interval_for_its_patients(right, count, copies):
    share = intervals.share(np.repeat(np.arange(count) < right, copies))
    found = intervals.estimate({"x": share}, np.repeat(np.arange(count), copies))["x"]
    assert (found["low"], found["high"]) == pytest.approx(
        stats.binomtest(right, count).proportion_ci()
    )


@given(st.lists(st.integers(1, 6), min_size=3, max_size=40), st.integers(0, 39))
def test_an_error_never_raises_the_lower_bound(films, wrong):
    patients = np.repeat(np.arange(len(films)), films)
    place = np.arange(len(patients))
    hits = {"all": place >= 0, "one wrong": place != wrong % len(place)}
    measures = {name: intervals.share(one) for name, one in hits.items()}
    measures |= {f"f1 {name}": intervals.f1(place >= 0, one) for name, one in hits.items()}
    found = intervals.estimate(measures, patients)
    assert found["one wrong"]["low"] <= found["all"]["low"] + 1e-12
    assert found["f1 one wrong"]["low"] <= found["f1 all"]["low"] + 1e-12


@pytest.mark.parametrize("count", [20, 100, 500])
@pytest.mark.parametrize("truth", [0.5, 0.9, 0.995])
def test_intervals_cover_the_truth_with_clustered_patients(count, truth):
    """tools/interval_coverage.py does the same on a finer grid."""
    assert min(coverage(truth, count, correlation, runs=200) for correlation in (0.3, 0.8)) >= 0.92


@pytest.mark.parametrize(("sensitivity", "specificity"), [(0.2, 0.999), (0.95, 0.9)])
def test_predictive_value_intervals_cover_the_truth(sensitivity, specificity):
    random, sick = np.random.default_rng(0), np.arange(130) < 30
    # In a population of a million, a tenth is sick.
    true_calls, false_calls = 100_000 * sensitivity, 900_000 * (1 - specificity)
    bounds = []
    for _ in range(100):
        called = random.random(130) < np.where(sick, sensitivity, 1 - specificity)
        found = intervals.predictive_value(sick, called, 0.1, np.arange(130))
        bounds += [(found["low"], found["high"])] * (found["value"] is not None)
    low, high = np.transpose(bounds)
    truth = true_calls / (true_calls + false_calls)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93 and np.median(low) > 0.2


def test_no_false_alarm_does_not_excuse_a_poor_sensitivity():
    sick, called = np.arange(200) < 100, np.arange(200) < 20
    # With sensitivity 0.2, and false alarms at their bound of 3.6%, Bayes gives 0.380.
    assert 0.33 < intervals.predictive_value(sick, called, 0.1, np.arange(200))["low"] < 0.39


@pytest.mark.parametrize(
    ("only_ours", "only_theirs", "films", "verdict"),
    [
        (2, 17, 1, "worse"),
        (17, 2, 1, "better"),
        (4, 0, 1, "cannot tell"),
        (20, 0, 10, "cannot tell"),
    ],
)
def test_a_paired_comparison_counts_the_patients_who_differ(only_ours, only_theirs, films, verdict):
    place = np.arange(200)
    ours, theirs = place < 200 - only_theirs, place >= only_ours
    measures = [{"accuracy": intervals.share(right)} for right in (ours, theirs)]
    found = compare_paired(*measures, place // films)
    assert found["verdict"] == verdict
    gap = found["figures"]["accuracy"]["difference"]["value"]
    assert gap == pytest.approx((only_ours - only_theirs) / 200)
