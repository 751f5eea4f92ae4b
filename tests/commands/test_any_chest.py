"""The shipped models, and what ``train`` and ``calibrate`` make of real chests."""

import csv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from keras.callbacks import LambdaCallback

from chest_datasets.errors import InputError
from chest_datasets.hashes import near_pairs, picture_hash
from chest_datasets.images import read_frames
from chest_datasets.sources import open_source
from finder.disguises import DISGUISES, placed
from helpers import dicom, write
from keras_pneumonia.calibrate import calibrate
from keras_pneumonia.evaluation.boxes import iou
from keras_pneumonia.models import network
from keras_pneumonia.predict import predict
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.schema import RESNET_18
from keras_pneumonia.runtime.predictor import Predictor
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.train import train
from keras_pneumonia.workflows.adult_start import from_adult_if_it_suits
from keras_pneumonia.workflows.embeddings import embeddings
from keras_pneumonia.workflows.job import Job, recipe_on


def pictures(archive, holding, step):
    with zipfile.ZipFile(archive) as files:
        names = [name for name in files.namelist() if holding in name and ".jp" in name]
        return {name: next(read_frames(files.read(name))).pixels for name in names[::step]}


@pytest.fixture(scope="module")
def children(real_data):
    return pictures(real_data / "kermany_224.zip", "/train/", 60)


@pytest.fixture(scope="module")
def adults(real_data):
    """Nearly all are. These show faults; tools/trust.py gives the figures."""
    return list(pictures(real_data / "nih_more_224.zip", "", 12).values())


@pytest.fixture(scope="module")
def predictor():
    return Predictor()


def model_of(one):
    return one.model.partition("/")[0] if one.label else None


def test_the_picture_picks_the_model(predictor, children, adults):
    assert np.mean([model_of(predictor.answer(x)) == "pediatric" for x in children.values()]) > 0.95
    assert np.mean([model_of(predictor.answer(x)) == "adult" for x in adults]) > 0.9
    refusals = [one.reason or "" for one in predict(adults, "pediatric")]
    assert np.mean(["use a model for adults" in reason for reason in refusals]) > 0.9


def test_a_dicom_age_picks_the_model_and_a_teenager_is_uncertain(predictor, adults):
    film = next(x for x in adults if predictor.answer(x).status == "ok")

    def told(age, model=predictor):
        (one,) = model.answer_bytes(dicom(film, PatientAge=age), "a.dcm")
        return one.model.partition("/")[0], one.status

    assert told("045Y") == ("adult", "ok") and told("015Y") == ("adult", "uncertain")
    assert told("002D") == ("pediatric", "out_of_scope")
    assert told("045Y", Predictor("pediatric")) == ("pediatric", "out_of_scope")


@pytest.mark.parametrize("disguise", ["bars", "screenshot", "frame_with_text"])
def test_what_surrounds_a_film_does_not_change_its_answer(predictor, children, disguise):
    pairs = [
        (predictor.answer(x), predictor.answer(DISGUISES[disguise](x, seed)))
        for seed, x in enumerate(children.values())
    ]
    kept = [
        (after.status, after.positive) == ("ok", bare.positive)
        for bare, after in pairs
        if bare.status == "ok"
    ]
    assert np.mean(kept) > 0.85


def test_half_a_chest_is_refused_with_what_to_do(predictor, children):
    reasons = [predictor.answer(x[:, :112]).reason or "" for x in children.values()]
    assert (
        np.mean([reason.startswith("only one lung is in the picture; use") for reason in reasons])
        > 0.9
    )


def test_boxes_are_where_the_film_is_in_a_screenshot(predictor, adults):
    overlaps = []
    for seed, film in enumerate(adults):
        picture, window = placed("screenshot", film, seed)
        bare, shown = predictor.answer(film).boxes, predictor.answer(picture).boxes
        if bare and shown:
            corners = window * np.tile(picture.shape[::-1], 2)
            scale = np.tile((corners[2:] - corners[:2]) / film.shape[::-1], 2)
            expected = np.array(bare[0]["box"]) * scale + np.tile(corners[:2], 2)
            overlaps.append(iou(expected[None], np.array([one["box"] for one in shown])).max())
    assert len(overlaps) > 5 and np.median(overlaps) > 0.7


def test_a_model_trained_on_children_refuses_adults_with_no_option(children, adults, in_tmp):
    for i, (name, film) in enumerate(children.items()):
        write(in_tmp / "x" / ("normal" if "NORMAL/" in name else "ill") / f"{i}.png", film)
    model = train("x", "tiny", config={"epochs": 1, "min_epoch_steps": 20}, weights="none").model
    assert np.mean([one.label is None for one in predict(adults, model)]) > 0.9
    assert np.mean([one.label is None for one in predict(list(children.values()), model)]) < 0.1
    assert open_folder(model).card.scope.header_limits.max_age == 17


def test_calibrating_on_adults_cannot_make_the_childrens_model_answer_them(adults, in_tmp):
    for i, film in enumerate(adults):
        write(in_tmp / "x" / ("normal", "ill")[i % 2] / f"{i}.png", film)
    with pytest.raises(InputError, match=r"looks older.*Pass a --model"):
        calibrate("x", "out")


def test_the_adult_trunk_starts_training_offline_and_is_never_tested_on_its_own_films(
    adults, children, in_tmp, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    films = [*adults, *children.values()]  # it has seen most of the adults, and no child
    for i, film in enumerate(films):
        write(in_tmp / "x" / ("normal", "ill")[i % 2] / f"{i}.png", film)
    seen = open_folder("adult").seen()
    outcome = train("x", weights="adult", epochs=1, image_size=64, quick=True)
    with open(outcome.model / "predictions.csv", newline="") as file:
        used = [films[int(Path(row["file"]).stem)] for row in csv.DictReader(file)]
    assert used and not list(near_pairs(np.stack(list(map(picture_hash, used))), seen))


def test_chests_start_from_the_adult_model_unless_it_has_seen_them(children, adults, in_tmp):
    def start(source, **changes):
        request, catalog = RecipeRequest("swift", changes=changes), open_source(source)
        job = Job(catalog, recipe_on(catalog, request))
        recipe = from_adult_if_it_suits(job, request).recipe
        return recipe.weights, recipe.epochs

    for name, films in {"new": list(children.values()), "seen": adults}.items():
        for i, film in enumerate(films):
            write(in_tmp / name / ("normal", "ill")[i % 2] / f"{i}.png", film)
    assert (start("new"), start("new", epochs=9)) == (("adult", 4), ("adult", 9))
    assert start("new", weights=None) == (None, 7)
    assert start("new", options={"blocks": [2, 2, 2, 2]}) == (RESNET_18, 7)
    assert start("seen") == start("demo") == (RESNET_18, 7)


def test_the_default_trains_offline_and_resumes_a_run_from_either_start(
    children, in_tmp, monkeypatch, capsys
):
    def stop(epoch, logs):
        raise KeyboardInterrupt

    for i, film in enumerate(children.values()):
        write(in_tmp / "x" / ("normal", "ill")[i % 2] / f"{i}.png", film)
    options = {"epochs": 2, "image_size": 64, "quick": True}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    for first, name in (({}, "adult"), ({"weights": RESNET_18}, RESNET_18)):
        if first:  # the test has no ImageNet weights
            monkeypatch.setattr(network, "load_pretrained", lambda *_: None)
        with pytest.raises(KeyboardInterrupt):
            train("x", callbacks=[LambdaCallback(on_epoch_end=stop)], **options, **first)
        capsys.readouterr()
        train("x", resume=True, **options)
        said = capsys.readouterr().err
        assert "Resuming" in said and f"swift from {name}" in said


@pytest.mark.parametrize("model", ["pediatric", "adult"])
def test_embeddings_of_one_film_in_two_frames_are_close(model, adults):
    features = embeddings([adults[0], DISGUISES["bars"](adults[0], 0), *adults[1:9]], model)
    assert np.linalg.norm(features[1:] - features[0], axis=1).argmin() == 0
