import json

import numpy as np
import pytest
import tensorflow as tf

from chest_datasets.errors import InputError
from chest_datasets.sources import open_source
from helpers import QUICK, class_folders, film, write
from keras_pneumonia.audit import audit
from keras_pneumonia.evaluate import evaluate
from keras_pneumonia.job import Job, recipe_on
from keras_pneumonia.models import answer
from keras_pneumonia.predict import predict
from keras_pneumonia.runtime.folder import open_folder
from keras_pneumonia.train import train
from keras_pneumonia.training.diagnosis import diagnosis_task
from keras_pneumonia.training.fit import fit
from keras_pneumonia.training.task import run_in_batches


def test_a_binary_task_with_preprocessing_and_adasyn_keeps_the_split(demo_model, in_tmp):
    options = {"task": "binary", "preprocess": ["equalise"], "balance": "adasyn"}
    outcome = train("demo", config=QUICK, **options)
    card = open_folder(outcome.model).card
    assert card["classes"] == ["normal", "pneumonia"] and card["config"]["preprocess"] == [
        "equalise"
    ]
    assert card["data"]["training_images"] == {"normal": 140, "pneumonia": 280}
    assert card["data"]["after_balancing"] == pytest.approx([280, 280], abs=30)
    assert (outcome.metrics["images"], outcome.metrics["diseased"]) == (90, 60)
    np.testing.assert_array_equal(*(np.load(at / "seen.npy") for at in (outcome.model, demo_model)))
    for page in outcome.files[1:]:
        assert (
            "equalise</figcaption>" in page.read_text() and "Last feature maps" in page.read_text()
        )


def with_findings(label, patient):
    """The phantom, with each planted finding added."""
    healthy = film("normal", patient).astype(int)
    extra = sum(film(name, patient) - healthy for name in label.split("|"))
    return (healthy + extra).clip(0, 255).astype(np.uint8)


def test_several_findings_on_one_image(in_tmp):
    labels, rows = ["normal", "bacterial", "viral", "viral|bacterial"], ["file,findings"]
    for patient in range(1000, 1240):
        write(in_tmp / f"{patient}.png", with_findings(labels[patient % 4], patient))
        rows.append(f"{patient}.png,{labels[patient % 4].title().replace('|', ' | ')}")
    table = write(in_tmp / "labels.csv", "\n".join(rows).encode())
    outcome = train(table, "tiny", config={"epochs": 3, "scope": {"epochs": 1}})
    assert outcome.metrics["mean_auc"]["value"] > 0.9
    assert evaluate(table, outcome.model).metrics["per_class"].keys() == {"bacterial", "viral"}
    card = open_folder(outcome.model).card
    limits = dict(
        zip(card["classes"][1:], card["operating_point"]["finding_thresholds"], strict=True)
    )
    answers = [
        one for one in predict(sorted(in_tmp.glob("10[0-3]*.png")), outcome.model) if one.label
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
    catalog = open_source(real_data / "nih_512.zip")
    job = Job(
        catalog, recipe_on(catalog, "swift", {"image_size": 64, "epochs": 3, "keep": "last"}, "")
    )
    network = fit(job.recipe, diagnosis_task(job.data, job.validation, job.recipe), 0).network()
    assert run_in_batches(network, job.held_out.image).std(axis=0).mean() > 0.1


def test_fine_tuning_starts_from_the_weights_and_refits_the_rest(demo_model, in_tmp):
    names = {"healthy": "normal", "lobar": "bacterial"}
    data = class_folders(in_tmp / "clinic" / "train", 20, names=names).parent
    class_folders(data / "test", 3, first=2000, names=names)
    seen = np.load(demo_model / "seen.npy")
    for patient in range(0, 30, 3):  # the demo's own healthy patients
        write(data / "test" / "healthy" / f"old{patient}.png", film("normal", patient))
    outcome = train(data, start_from=demo_model, config=QUICK | {"learning_rate": 1e-5})
    old, new = (open_folder(at) for at in (demo_model, outcome.model))
    assert new.classes == ["healthy", "lobar"] and new.card["threshold"] != old.card["threshold"]
    assert new.card["fine_tuned_from"] == old.card["sha256"]["model.keras"]
    kernels = [
        answer.unwrap(answer.load(at.path / "model.keras"))[0][0].get_weights()[0]
        for at in (old, new)
    ]
    np.testing.assert_allclose(*kernels, atol=0.02)
    assert len(np.load(new.path / "seen.npy")) == len(seen) + 40
    assert 6 <= outcome.metrics["images"] < 16 and "had seen" in outcome.metrics["notes"][-1]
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
