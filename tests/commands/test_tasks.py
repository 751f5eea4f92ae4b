import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from chest_datasets.errors import InputError
from chest_datasets.hashes import picture_hash
from helpers import QUICK, class_folders, encoded, film, job_for, with_findings, write
from keras_pneumonia.audit import audit
from keras_pneumonia.compare import compare
from keras_pneumonia.evaluate import evaluate
from keras_pneumonia.exporting import saved_model
from keras_pneumonia.models import answer
from keras_pneumonia.models.running import network_runner
from keras_pneumonia.predict import predict
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.train import train
from keras_pneumonia.training.fit import fit
from keras_pneumonia.tune import tune


def test_a_binary_task_with_preprocessing_and_adasyn_keeps_the_split(demo_model, in_tmp):
    options = {"task": "binary", "preprocess": ["equalise"], "balance": "adasyn"}
    outcome = train("demo", config=QUICK, **options)
    card = open_folder(outcome.model).card
    assert card.classes == ["normal", "pneumonia"] and card.config["preprocess"] == ["equalise"]
    assert card.data.training_images == {"normal": 140, "pneumonia": 280}
    assert card.data.after_balancing == pytest.approx([280, 280], abs=30)
    assert (outcome.metrics["images"], outcome.metrics["diseased"]) == (90, 60)
    np.testing.assert_array_equal(*(np.load(at / "seen.npy") for at in (outcome.model, demo_model)))
    for page in outcome.files[1:]:
        assert (
            "equalise</figcaption>" in page.read_text() and "Last feature maps" in page.read_text()
        )


def test_several_findings_on_one_image(multilabel_run, in_tmp):
    outcome, table = multilabel_run, multilabel_run.model.parents[1] / "labels.csv"
    assert outcome.metrics["mean_auc"]["value"] > 0.9
    assert evaluate(table, outcome.model).metrics["per_class"].keys() == {"bacterial", "viral"}
    card = open_folder(outcome.model).card
    limits = dict(zip(card.classes[1:], card.operating_point.finding_thresholds, strict=True))
    answers = [
        one
        for one in predict(sorted(table.parent.glob("10[0-3]*.png")), outcome.model)
        if one.label
    ]
    for one in answers:
        chances = {name: one.probabilities[name] for name in limits}
        assert set(one.findings) == {name for name in limits if chances[name] >= limits[name]}
        assert one.label == (max(chances, key=chances.get) if one.positive else "No Finding")
    assert {len(one.findings) for one in answers} == {0, 1, 2}
    assert audit(table)["class_balance"] == {
        "no split": {"No Finding": 60, "bacterial": 120, "viral": 120}
    }
    with pytest.raises(InputError, match="ADASYN needs one class"):
        train(table, "tiny", balance="adasyn")


def test_rare_findings_do_not_kill_a_pretrained_networks_features(real_data):
    changes = {"image_size": 64, "epochs": 3, "keep": "last", "find_chest": False}
    job = job_for(real_data / "nih_512.zip", "swift", changes)
    network = fit(job.recipe, job.lesson(), 0).network()
    assert network_runner(network)(job.held_out.image).std(axis=0).mean() > 0.1


def test_fine_tuning_starts_from_the_weights_and_refits_the_rest(demo_model, in_tmp):
    names = {"healthy": "normal", "lobar": "bacterial"}
    data = class_folders(in_tmp / "clinic" / "train", 20, names=names).parent
    class_folders(data / "test", 3, first=2000, names=names)
    seen = np.load(demo_model / "seen.npy")
    for patient in range(0, 30, 3):  # the demo's own healthy patients
        write(data / "test" / "healthy" / f"old{patient}.png", film("normal", patient))
    outcome = train(data, start_from=demo_model, config=QUICK | {"learning_rate": 1e-5})
    old, new = (open_folder(at) for at in (demo_model, outcome.model))
    assert new.card.classes == ["healthy", "lobar"] and new.card.threshold != old.card.threshold
    assert new.card.fine_tuned_from == old.card.sha256["model.keras"]
    kernels = [
        answer.unwrap(answer.load(at.path / "model.keras"))[0].members[0].get_weights()[0]
        for at in (old, new)
    ]
    np.testing.assert_allclose(*kernels, atol=0.02)
    assert len(np.load(new.path / "seen.npy")) == len(seen) + 40
    assert 6 <= outcome.metrics["images"] < 16 and "has seen" in " ".join(outcome.metrics["notes"])
    assert outcome.metrics["against"]["model"].startswith("its parent")
    with pytest.raises(InputError, match="keeps the model's layers"):
        train(data, start_from=demo_model, config={"options": {"width": 8}})


def test_data_and_models_go_to_any_gfile_file_system(in_tmp, monkeypatch, capsys):
    data, options = class_folders(in_tmp / "x", 8), {"config": QUICK, "data_dir": "ram://data"}
    for version in (1, 2):
        monkeypatch.setenv("KERAS_PNEUMONIA_CACHE", str(in_tmp / f"machine{version}"))
        assert train(data, "tiny", "ram://models", **options).model == f"ram://models/{version}"
        assert ("Reading the images" in capsys.readouterr().err) == (version == 1)
    with tf.io.gfile.GFile("ram://models/2/card.json") as card:
        assert json.load(card)["classes"][0] == "normal"
    assert "serving_default" in tf.saved_model.load("ram://models/2").signatures
    assert not list(in_tmp.glob("ram*"))
    with pytest.raises(InputError, match=r"nowhere://models: .*scheme"):
        train(data, "tiny", "nowhere://models")


def test_fine_tuning_never_validates_on_what_the_parent_saw(demo_model, in_tmp):
    """The demo's films as JPEG, which redraws the split, beside new patients."""
    for patient in [*range(90), *range(1000, 1060)]:
        label = ("normal", "bacterial", "viral")[patient % 3]
        write(in_tmp / "x" / label / f"{patient}.jpg", encoded(film(label, patient), "JPEG"))
    outcome = train("x", start_from=demo_model, epochs=1, quick=True)
    with open(outcome.model / "predictions.csv", newline="") as file:
        patients = [int(Path(row["file"]).stem) for row in csv.DictReader(file)]
    seen = open_folder(demo_model).seen().tolist()
    labels = [("normal", "bacterial", "viral")[patient % 3] for patient in patients]
    hashes = [picture_hash(film(*pair)).tolist() for pair in zip(labels, patients, strict=True)]
    assert len(patients) >= 6 and not [one for one in hashes if one in seen]


def test_with_no_healthy_class_the_label_is_the_likeliest(no_healthy_run, in_tmp):
    model, figures = no_healthy_run.model, no_healthy_run.metrics
    assert figures["class_accuracy"]["value"] > 0.9 and not {"sensitivity", "diseased"} & {*figures}
    assert list(figures["per_class"]) == ["bacterial", "fungal", "viral"]
    for one in predict([film(label, 3000) for label in ("bacterial", "normal", "viral")], model):
        assert one.label == max(one.probabilities, key=one.probabilities.get)
        assert (one.score, one.positive) == (one.probabilities[one.label], None)
    files = np.array([encoded(film("bacterial", 3000))], object)
    assert saved_model.run(model, files, "serving_default")["label"].tolist() == [b"bacterial"]
    assert not re.search("with disease|healthy ones", (model / "report.html").read_text())
    data = model.parents[1] / "x"
    with pytest.raises(InputError, match="--no-healthy"):
        train(data, "tiny")
    with pytest.raises(InputError, match="--sensitivity needs a healthy class"):
        train(data, "tiny", no_healthy=True, sensitivity=0.9)
    with pytest.raises(InputError, match="has the class 'normal'"):
        evaluate("demo", model)
    options = {"no_healthy": True, "config": QUICK | {"image_size": 32, "epochs": 1}}
    assert tune(data, "tiny", trials=1, timed=1, **options).best["milliseconds"] > 0
    rows = compare(data, "tiny,logistic", folds=2, **options)["models"]
    assert rows["logistic"]["mean_auc"]["value"] > 0.6 and "auc" not in rows["logistic"]


def test_an_unknown_finding_is_in_neither_the_loss_nor_the_figures(multilabel_run, in_tmp):
    rows = ["file,normal,bacterial,viral"]
    for patient in range(2000, 2080):
        sick, unsure = patient % 2, patient % 4 == 1
        write(
            in_tmp / f"{patient}.png", with_findings(("normal", "bacterial|viral")[sick], patient)
        )
        rows.append(f"{patient}.png,{1 - sick},{sick},{-1 if unsure else sick}")
    table = write(in_tmp / "wide.csv", "\n".join(rows).encode())
    viral = evaluate(table, multilabel_run.model).metrics["per_class"]["viral"]
    assert (viral["images"], viral["known"]) == (20, 60) and viral["false"] < 5
    job = job_for(table, "tiny")
    loss, labels = job.lesson().loss(job.recipe), tf.constant([[0.0, 1, -1]] * 2 + [[0, 1, 0]])
    unsure, also_unsure, absent = loss(labels, tf.constant([[0.0, 0, -9], [0, 0, 9], [0, 0, 9]]))
    assert unsure == also_unsure < absent
