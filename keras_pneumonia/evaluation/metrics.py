"""The figures of a report, as JSON."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from chest_datasets.examples import Examples
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.evaluation.boxes import measure_boxes
from keras_pneumonia.evaluation.intervals import Statistic, estimate, share
from keras_pneumonia.evaluation.scored import Scored

_USUAL_PREVALENCES = (0.02, 0.1, 0.3)
_AGE_BANDS = {"under 2": 0, "2 to 5": 2, "6 to 17": 6, "18 to 39": 18, "40 to 64": 40, "65+": 65}


def _detection(truth: np.ndarray, called: np.ndarray, score: np.ndarray) -> dict[str, Statistic]:
    return {
        "accuracy": share(truth == called),
        "sensitivity": share(called, truth),
        "specificity": share(~called, ~truth),
        "precision": share(truth, called),
        "f1": intervals.f1(truth, called),
        "auc": intervals.auc(truth, score),
    }


def _counts(scored: Scored) -> dict[str, int]:
    return {"images": len(scored.truth), "patients": len(np.unique(scored.examples.patient))}


def measure(scored: Scored, prevalence: float | None = None) -> dict[str, Any]:
    patients = scored.examples.patient
    refused, ok = scored.with_status("out_of_scope"), scored.with_status("ok")
    overall = _detection(scored.diseased, scored.positive, scored.score) | {
        "calibration_error": intervals.calibration_error(scored.diseased, scored.score),
        "refused": share(refused),
        "uncertain": share(scored.with_status("uncertain")),
        "accuracy_when_ok": share(scored.right, ok),
        "accuracy_refusals_as_errors": share(scored.right & ~refused),
    }
    per_class = {}
    if scored.has_model_classes:
        overall["class_accuracy"] = share(scored.label == scored.truth)
        for index, name in enumerate(scored.classes):
            truth, called = scored.truth == index, scored.label == index
            statistics = _detection(truth, called, scored.outputs["probabilities"][:, index])
            per_class[name] = {"images": int(truth.sum()), **estimate(statistics, patients)}
    elif "findings" in scored.outputs:
        by_finding = _by_finding(scored)
        per_class = {
            name: {"images": int(some["sensitivity"].rests_on.sum()), **estimate(some, patients)}
            for name, some in by_finding.items()
        }
        if by_finding:
            overall["mean_auc"] = intervals.mean_of([some["auc"] for some in by_finding.values()])
    prevalences = [prevalence] if prevalence else _USUAL_PREVALENCES
    return {
        **_counts(scored),
        "diseased": int(scored.diseased.sum()),
        **estimate(overall, patients),
        "per_class": per_class,
        "confusion": _confusion(scored),
        "predictive_values": [
            {"prevalence": rate, **estimate(_predictive_values(scored, rate), patients)}
            for rate in prevalences
        ],
        "groups": {
            factor: {name: _of_group(scored[names == name]) for name in order}
            for factor, (names, order) in _groups(scored.examples).items()
        },
    }


def measure_model(card: dict[str, Any], scored: Scored, prevalence: float | None) -> dict[str, Any]:
    figures = measure(scored, prevalence)
    if scored.has_boxes:
        threshold = card["operating_point"]["finding_thresholds"][0]
        figures["boxes"] = measure_boxes(scored, threshold, card["fixed_boxes"])
    return figures


def _by_finding(scored: Scored) -> dict[str, dict[str, Statistic]]:
    """A finding that no image has may simply not be labelled in this data, so it is left out."""
    called, chances = scored.outputs["findings"] > 0, scored.outputs["probabilities"]
    return {
        name: _detection(scored.has_finding[:, i], called[:, i - 1], chances[:, i])
        for i, name in enumerate(scored.classes)
        if i and scored.has_finding[:, i].any()
    }


def _confusion(scored: Scored) -> dict[str, Any]:
    if "findings" in scored.outputs and scored.has_finding[:, 1:].any():
        counts = scored.has_finding.T @ np.eye(len(scored.classes), dtype=int)[scored.label]
        return {"classes": scored.classes, "counts": counts.tolist()}
    if scored.has_model_classes:
        names, truth, called = scored.classes, scored.truth, scored.label
    else:
        names, truth, called = ["healthy", "diseased"], scored.diseased, scored.positive
    counts = confusion_matrix(truth, called, labels=range(len(names)))
    return {"classes": names, "counts": counts.tolist()}


def _predictive_values(scored: Scored, prevalence: float) -> dict[str, Statistic]:
    """Bayes's rule, from sensitivity and specificity."""

    def value(truth: np.ndarray, called: np.ndarray, prior: float) -> Statistic:
        def compute(weights: np.ndarray) -> np.ndarray:
            right = prior * share(called, truth).compute(weights)
            return right / (right + (1 - prior) * share(called, ~truth).compute(weights))

        def widen(reach: float) -> float:
            return 1 - prior / (prior + (1 - prior) * reach)

        return Statistic(compute, ~truth, widen)

    return {
        "positive": value(scored.diseased, scored.positive, prevalence),
        "negative": value(~scored.diseased, ~scored.positive, 1 - prevalence),
    }


def _of_group(scored: Scored) -> dict[str, Any]:
    statistics = _detection(scored.diseased, scored.positive, scored.score)
    return _counts(scored) | estimate(statistics, scored.examples.patient)


def _groups(examples: Examples) -> dict[str, tuple[np.ndarray, list[str]]]:
    """For each factor that the data records: every image's group, and the groups in order."""
    bands = np.array(list(_AGE_BANDS))[np.digitize(examples.age, list(_AGE_BANDS.values())) - 1]
    factors = {
        "age": np.where(np.isnan(examples.age), "", bands),
        "sex": np.array([{"m": "male", "f": "female"}.get(sex, sex) for sex in examples.sex]),
        "view": np.char.upper(examples.view),
        "site": examples.site,
    }
    groups = {}
    for factor, values in factors.items():
        present = set(values.tolist())
        if present != {""}:
            order = [*(_AGE_BANDS if factor == "age" else sorted(present - {""})), ""]
            names = np.where(values == "", "not recorded", values)
            groups[factor] = names, [name or "not recorded" for name in order if name in present]
    return groups
