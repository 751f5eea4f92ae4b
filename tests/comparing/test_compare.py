import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from chest_datasets.errors import InputError
from helpers import QUICK, film, write
from keras_pneumonia.compare import compare
from keras_pneumonia.predict import predict
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.workflows.comparing import folds, report, significance
from keras_pneumonia.workflows.comparing.classical import CLASSICAL


@given(st.integers(0, 1000), st.integers(2, 5))
def test_folds_part_the_patients_and_keep_the_classes(seed, count):
    patients = np.repeat(np.arange(60), np.random.default_rng(seed).integers(1, 4, 60))
    labels = (patients % 4 == 0).astype(int)
    parts = folds.make_folds(labels, patients, count, seed)
    assert sorted(patient for part in parts for patient in part) == list(range(60))
    shares = [labels[np.isin(patients, part)].mean() for part in parts]
    assert shares == pytest.approx([labels.mean()] * count, abs=0.1)


def test_the_tests_by_hand():
    accuracies = {"a": [0.9, 0.8, 0.7], "b": [0.8, 0.6, 0.4], "c": [0.8, 0.6, 0.4]}
    # Between: 0.08 over 2. Within: 0.18 over 6.
    assert significance.anova(accuracies)["f"] == pytest.approx(0.04 / 0.03)
    first, _, same = significance.paired_tests(accuracies)
    p = 2 * stats.t.sf(0.2 / np.sqrt((1 / 3 + 1 / 2) * 0.01), 2)
    assert (first["p"], first["p_holm"], same["p"]) == pytest.approx((p, 3 * p, 1))


def test_a_comparison_resumes_keeps_folds_unseen_and_exports_an_ensemble(in_tmp, monkeypatch):
    write(
        in_tmp / "très narrow.json",
        json.dumps({"model": "tiny", "options": {"width": 2}, "image_size": 32}).encode(),
    )
    trained, histories, fit = [], [], folds.fit

    def watched(recipe, lesson, *arguments):
        if len(histories) == 1:
            histories.append(None)
            raise KeyboardInterrupt
        trained.append({image.tobytes() for image, _ in lesson.examples.as_numpy_iterator()})
        histories.append((fitted := fit(recipe, lesson, *arguments)).history)
        return fitted

    monkeypatch.setattr(folds, "fit", watched)
    models = ["tiny", "très narrow.json", *CLASSICAL]
    options = {"folds": 2, "config": QUICK | {"min_epoch_steps": 100}, "out": "ensemble"}
    with pytest.raises(KeyboardInterrupt):
        compare("demo", models, **options)
    results = compare("demo", models, resume=True, **options)
    assert histories[2] == histories[0]
    assert not trained[1] & trained[2] and len(trained[1] | trained[2]) == results["images"] == 420

    rows = results["models"]
    assert rows.keys() == {"tiny", "très narrow", *CLASSICAL} and len(results["pairs"]) == 66
    assert (
        rows["logistic"]["class_accuracy"]["value"]
        > 0.7
        > rows["très narrow"]["class_accuracy"]["value"]
    )
    assert rows["svm"]["bytes"] > rows["tiny"]["bytes"] > rows["très narrow"]["bytes"]
    assert "synthetic" in " ".join(report.summary(results))
    assert (in_tmp / results["files"][0]).read_text().count("<svg") == 3
    assert open_folder("ensemble").card.config["members"] == 2
    assert next(predict(write(in_tmp / "a.png", film("viral")), "ensemble", "maps")).heatmap
    assert len(list(in_tmp.glob("maps/*deviation*"))) == 1


@pytest.mark.parametrize(
    ("models", "count", "message"),
    [
        ("tiny,Tiny", 2, "listed twice"),
        ("tiny,resnet", 2, "no model 'resnet'"),
        ("efficientdet", 2, "single classifiers"),
        ("tiny", 71, "no more than the 70 training patients"),
    ],
)
def test_bad_requests(in_tmp, models, count, message):
    with pytest.raises(InputError, match=message):
        compare("demo", models, folds=count)


def test_the_advice_picks_the_fastest_of_those_that_are_level():
    models = {name: {"milliseconds": ms} for name, ms in {"a": 3, "b": 2, "c": 1}.items()}

    def advice(*p_values):
        pairs = zip("bc", p_values, strict=True)
        return report.advice(models, [{"first": "a", "second": s, "p_holm": p} for s, p in pairs])

    assert advice(0.01, 0.01).startswith("Pick a")
    assert "cannot tell it from b. Pick b" in advice(0.3, 0.01)
