"""evaluate, calibrate and export."""

import json
import re

import numpy as np
import pytest

from chest_datasets.errors import InputError
from chest_datasets.hashes import picture_hash
from helpers import STORED, class_folders, command, encoded, film, write
from keras_pneumonia.calibrate import calibrate
from keras_pneumonia.evaluate import evaluate
from keras_pneumonia.export import export
from keras_pneumonia.models import answer
from keras_pneumonia.predict import predict
from keras_pneumonia.store.folder import open_folder


def test_evaluate_scores_refused_images_and_agrees_with_predict(in_tmp, demo_model):
    data = class_folders(in_tmp / "site", 5)
    write(data / "viral" / "mislabelled.png", film("normal", 2000))
    write(data / "normal" / "blank.png", np.zeros((99, 99), np.uint8))
    done = command(
        "evaluate", "--data", data, "--model", demo_model, "--json", "--prevalence", 0.05
    )
    results, answers = json.loads(done.stdout), list(predict(data, demo_model))
    right = [a.positive is ("/normal/" not in a.file) for a in answers]
    assert (done.returncode, results["images"]) == (0, 17)
    assert results["refused"]["value"] == pytest.approx(1 / 17)
    assert results["accuracy_refusals_as_errors"]["value"] == pytest.approx(np.mean(right))
    assert [row["prevalence"] for row in results["predictive_values"]] == [0.05]
    (run,) = in_tmp.glob("runs/evaluate-*")
    assert "mislabelled.png" in (run / "review.html").read_text()
    assert "mislabelled" not in (run / "report.html").read_text()


def test_evaluate_leaves_out_what_the_model_was_fitted_on(in_tmp, demo_model):
    trained = open_folder(demo_model).card.metrics
    again = evaluate("demo", demo_model).metrics
    assert (again["images"], again["confusion"]) == (trained["images"], trained["confusion"])
    assert any("510 images" in note for note in again["notes"])

    for patient in range(0, 60, 3):
        for copy, format in (("png", "PNG"), ("jpeg", "JPEG")):
            write(in_tmp / copy / "normal" / str(patient), encoded(film("normal", patient), format))
    unseen = [evaluate(copy, demo_model).metrics["images"] for copy in ("png", "jpeg")]
    assert unseen[0] == unseen[1] < 10


def test_evaluate_with_other_diseases_measures_disease_against_none(in_tmp, demo_model):
    data = class_folders(in_tmp / "site", 4, names={"healthy": "normal", "pneumonia": "viral"})
    results = evaluate(data, demo_model).metrics
    assert results["confusion"] == {"classes": ["healthy", "diseased"], "counts": [[4, 0], [0, 4]]}
    assert "class_accuracy" not in results


@pytest.mark.parametrize(
    ("label", "undefined"), [("normal", "sensitivity"), ("viral", "specificity")]
)
def test_evaluate_on_one_class_leaves_undefined_figures_empty(in_tmp, demo_model, label, undefined):
    results = evaluate(class_folders(in_tmp / "site", 3, names={label: label}), demo_model).metrics
    assert results["accuracy"]["value"] == 1
    assert results[undefined]["value"] is results["auc"]["value"] is None


def test_calibrate_moves_the_threshold_and_not_the_weights(in_tmp, demo_model):
    data = class_folders(in_tmp / "site", 60, names={"normal": "normal"})
    class_folders(data, 15, first=2000, names={"pneumonia": "bacterial"})
    new = open_folder(calibrate(data, "out", demo_model).model)
    old = open_folder(demo_model)
    assert new.card.threshold == pytest.approx(15 / 75)
    for name in ("subtype_slope", "subtype_intercepts"):
        assert getattr(new.card.operating_point, name) == getattr(old.card.operating_point, name)
    models = [answer.load(folder.path / "model.keras") for folder in (old, new)]
    for before, after in zip(*(model.get_weights() for model in models), strict=True):
        np.testing.assert_array_equal(before, after)
    assert answer.unwrap(models[1])[1].threshold == new.card.threshold
    with pytest.raises(InputError, match="trained or calibrated on all 75"):
        evaluate(data, "out")


def test_calibrate_will_not_switch_the_scope_check_off(in_tmp, demo_model):
    random = np.random.default_rng(0)
    for i in range(30):
        write(
            in_tmp / "site" / ("normal", "viral")[i % 2] / f"{i}.png",
            random.integers(0, 256, (64, 64), np.uint8),
        )
    with pytest.raises(InputError, match="so unlike the model's own"):
        calibrate("site", "out", demo_model)


def test_calibrate_needs_enough_of_both(in_tmp, demo_model):
    with pytest.raises(InputError, match="has 3 healthy and 6 diseased"):
        calibrate(class_folders(in_tmp / "site", 3), "out", demo_model)


@pytest.mark.parametrize(
    ("format", "precision", "file"),
    [
        ("savedmodel", None, "saved_model.pb"),
        ("onnx", None, "model.onnx"),
        ("tflite", "float16", "model.tflite"),
    ],
)
def test_export_writes_a_folder_that_predict_opens(in_tmp, demo_model, format, precision, file):
    result = export(format, "out", demo_model, precision=precision)
    assert result["decisions"] >= 0.99 and result.get("precision") == precision
    # Figures belong to the TFLite file that they were measured on.
    assert bool(open_folder("out").card.metrics) == (format != "tflite")
    assert (in_tmp / "out" / "1" / file).stat().st_size > 10_000
    assert next(predict(write(in_tmp / "a.png", film("viral")), "out")).label == "viral"


@pytest.mark.parametrize("precision", ["int8-weights", "all"])
@pytest.mark.parametrize("data", [None, "demo", ["demo"]])
def test_phantoms_never_vouch_for_a_real_models_int8(in_tmp, precision, data):
    with pytest.raises(InputError, match="must be checked on real images"):
        export("tflite", "out", precision=precision, data=data)


def test_export_compares_the_precisions(in_tmp, demo_model):
    options = ["--format", "tflite", "--precision", "all", "--data", "demo", "--out", "out"]
    done = command("export", "--model", demo_model, *options)
    rows = re.findall(r"tflite (\S+): [\d.]+ MB, [\d.]+ ms an image; [\d.]+% of", done.stdout)
    assert sorted(rows) == ["float16", "float32", "int8", "int8-weights"]
    assert done.stdout.count("not kept") == 3


def test_evaluate_links_patients_before_it_picks_a_split(in_tmp, demo_model):
    """The model saw each of these patients' first film, which the table puts in another split."""
    seen, rows = open_folder(demo_model).seen().tolist(), ["file,label,patient,split"]
    old = [p for p in range(0, 60, 3) if picture_hash(film("normal", p)).tolist() in seen]
    for patient in [*old, 1000, 1001]:
        for split, pixels in (
            ("train", film(patient=patient)),
            ("test", film(patient=patient + 5000)),
        ):
            write(in_tmp / f"{patient}{split}.png", pixels)
            rows.append(f"{patient}{split}.png,normal,{patient},{split}")
    table = write(in_tmp / "t.csv", "\n".join(rows).encode())
    assert len(old) > 10 and evaluate(table, demo_model).metrics["images"] == 2


def test_evaluate_says_which_of_two_models_is_better(in_tmp, demo_model):
    data = class_folders(in_tmp / "site", 20)
    same = evaluate(data, demo_model, against=demo_model).metrics["against"]
    assert same["verdict"] == "cannot tell" and "cannot tell" in same["sentence"]
    done = command("evaluate", "--data", data, "--model", STORED, "--against", demo_model, "--json")
    found = json.loads(done.stdout)["against"]["figures"]["accuracy_refusals_as_errors"]
    for model, key in ((STORED, "model"), (demo_model, "against")):
        right = [a.positive is ("/normal/" not in a.file) for a in predict(data, model)]
        assert found[key] == pytest.approx(np.mean(right))


def test_a_calibration_that_harms_says_so_first(in_tmp, demo_model):
    data = class_folders(in_tmp / "site" / "train", 12).parent
    class_folders(data / "test", 15, first=2000)
    done = command(
        "calibrate", "--data", data, "--model", demo_model, "--out", "out", "--sensitivity", 0.05
    )
    assert done.stdout.startswith("This model is worse than its parent"), done.stderr
    page = (in_tmp / "out" / "1" / "report.html").read_text()
    assert page.index("worse than its parent") < page.index("Test split")
