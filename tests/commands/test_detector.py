import csv
import json

import numpy as np
import pytest
from PIL import Image

from chest_datasets.errors import InputError
from helpers import DETECTOR, QUICK, box_table, command, encoded, film, json_lines, planted, write
from keras_pneumonia.calibrate import calibrate
from keras_pneumonia.evaluate import evaluate
from keras_pneumonia.evaluation.boxes import iou
from keras_pneumonia.exporting import saved_model
from keras_pneumonia.predict import predict
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.train import train


def test_it_finds_the_planted_findings_and_beats_fixed_boxes(detector_run, in_tmp):
    boxes = detector_run.metrics["boxes"]
    assert boxes["model"]["ap_0.5"]["value"] >= 0.9 > boxes["fixed_boxes"]["ap_0.5"]["value"]
    _, report, review = detector_run.files
    assert "Fixed-box baseline" in report.read_text() and "<img" not in report.read_text()
    assert "Missed boxes: " in review.read_text()
    again = evaluate("demo", detector_run.model).metrics["boxes"]
    assert again["model"]["ap_0.5"]["value"] == pytest.approx(boxes["model"]["ap_0.5"]["value"])


def test_boxes_are_in_the_pixels_of_the_file_given(detector, in_tmp):
    picture, box = film("bacterial"), planted(1000)
    wide, exif = np.asarray(Image.fromarray(picture).resize((1280, 896))), Image.Exif()
    exif[0x0112] = 6
    files = {
        "framed.png": (encoded(np.pad(picture, 16)), box + 16),
        "turned.jpg": (encoded(np.rot90(wide), "JPEG", exif=exif), box * [10, 7, 10, 7]),
        "wide.png": (encoded(wide), box * [10, 7, 10, 7]),
    }
    for name, (content, _) in files.items():
        write(in_tmp / "x" / name, content)
    write(in_tmp / "x" / "z.png", 0 * picture)
    options = ["--json", "--overlays", "out", "--csv", "a.csv"]
    *answers, blank = json_lines(command("predict", "x", "--model", detector, *options).stdout)
    for answer, (_, expected) in zip(answers, files.values(), strict=True):
        (found,) = answer["boxes"]
        assert [found["label"]] == answer["findings"] == ["bacterial"]
        assert found["score"] == pytest.approx(answer["probabilities"]["bacterial"], abs=1e-5)
        assert iou(np.array([found["box"]]), expected[None]) > 0.55
    assert Image.open(answers[1]["overlay"]).size == (1280, 896)
    assert (blank["status"], blank["boxes"], blank["findings"]) == ("out_of_scope", None, None)
    with open("a.csv", newline="") as file:
        assert json.loads(next(csv.DictReader(file))["boxes"]) == answers[0]["boxes"]
    assert len(next(predict("x/wide.png", detector, min_score=0)).boxes) > 1
    assert next(predict("x/wide.png", detector, min_score=1)).boxes == []


def test_options_for_the_other_kind_of_model_are_refused(detector, demo_model):
    with pytest.raises(InputError, match="pass --overlays"):
        predict("a.png", detector, heatmaps="maps")
    with pytest.raises(InputError, match="are for detectors"):
        predict("a.png", demo_model, min_score=0.5)


def test_serving_gives_padded_boxes_and_a_count_batch_first(detector):
    files = [encoded(film("viral")), encoded(film(), "JPEG"), encoded(0 * film())]
    served = saved_model.run(detector, np.array(files, object), "serving_default")
    assert served["count"].tolist() == [2, 0, 0] and served["boxes"].shape == (3, 100, 4)
    assert served["box_labels"][0, :2].tolist() == [b"viral"] * 2
    assert set(served["box_labels"][2]) == {b""}


@pytest.mark.parametrize("boxed", [True, False])
def test_calibrating_moves_the_display_threshold_only_with_boxes(detector, in_tmp, boxed):
    outcome = calibrate(box_table(in_tmp, 24, boxed=boxed), "site", detector)
    old, new = (open_folder(at).card.operating_point for at in (detector, outcome.model))
    assert (new.finding_thresholds != old.finding_thresholds) == boxed
    assert new.voting and new.threshold != old.threshold
    assert outcome.metrics["accuracy"]["value"] == 1 and ("boxes" in outcome.metrics) == boxed


def test_own_boxes_with_no_healthy_image_fine_tune_a_detector(detector, in_tmp):
    rows = ["file,label,xmin,ymin,xmax,ymax"]
    for patient in range(1000, 1040):
        write(in_tmp / "own" / f"{patient}.png", film("bacterial", patient))
        rows.append(f"{patient}.png,Opacity,{','.join(map(str, planted(patient)))}")
    write(in_tmp / "own" / "boxes.csv", "\n".join(rows).encode())
    changes = QUICK | {"min_epoch_steps": 100, "learning_rate": DETECTOR["learning_rate"]}
    outcome = train("own", weights=detector, config=changes)
    assert open_folder(outcome.model).card.classes == ["No Finding", "opacity"]
    assert outcome.metrics["boxes"]["model"]["top_box_0.5"]["value"] > 0.8


@pytest.mark.parametrize("model", ["efficientdet", "tiny"])
def test_one_disease_has_one_threshold(in_tmp, model):
    """A short run, so that many scores lie between two thresholds if there are two."""
    config = (DETECTOR if model == "efficientdet" else {}) | {"epochs": 1}
    outcome = train(box_table(in_tmp, 200, name="opacity"), model, config=config, quick=True)
    finding = outcome.metrics["per_class"]["opacity"]
    for name in ("sensitivity", "specificity", "auc"):
        assert finding[name] == outcome.metrics[name]
    with open(outcome.model / "predictions.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["label"], row["findings"]) for row in rows} == {
        ("No Finding", ""),
        ("opacity",) * 2,
    }
    assert all((row.get("boxes_shown") == "0") <= (row["findings"] == "") for row in rows)
