import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest
from skimage import data as photos

from chest_datasets import phantom
from chest_datasets.errors import InputError
from chest_datasets.images import read_frames
from chest_datasets.pixels import Frame, Header, resize
from helpers import STORED, class_folders, encoded, film
from keras_pneumonia.evaluate import evaluate
from keras_pneumonia.exporting import onnx, saved_model
from keras_pneumonia.models import answer
from keras_pneumonia.runtime.headers import header_objection
from keras_pneumonia.runtime.lite import LiteModel
from keras_pneumonia.runtime.predictor import Predictor
from keras_pneumonia.store.folder import SHIPPED, open_folder


def strangers():
    random = np.random.default_rng(5)
    yield from (np.full((200, 300), grey, np.uint8) for grey in (0, 17, 128, 255))
    yield from (random.integers(0, 256, (side, side), np.uint8) for side in (64, 224, 1500))
    yield from (photos.camera(), photos.page(), photos.coins(), photos.astronaut()[..., 1])


@pytest.mark.parametrize("shipped", [False, True])
def test_pictures_of_other_things_get_no_diagnosis(demo_model, shipped):
    predictor = Predictor(None if shipped else demo_model)
    for pixels in strangers():
        refused = predictor.answer(Frame(pixels))
        assert (refused.status, refused.label, refused.score) == ("out_of_scope", None, None)


def test_a_film_the_wrong_way_is_refused_with_that_reason(demo_model):
    predictor = Predictor(demo_model)
    for label in phantom.CLASSES:
        pixels = film(label)
        assert predictor.answer(Frame(pixels)).label == label
        assert "inverted" in predictor.answer(Frame(255 - pixels)).reason
        for turns in (1, 2, 3):
            assert "sideways" in predictor.answer(Frame(np.rot90(pixels, turns))).reason


@pytest.mark.parametrize(
    ("header", "objection"),
    [
        (Header(), None),
        (Header(age=5.9, modality="DX", body_part="CHESTABDOMEN"), None),
        (Header(age=6), "age above 5"),
        (Header(modality="CT"), "modality is CT"),
        (Header(body_part="HAND"), "body part is HAND"),
    ],
)
def test_the_shipped_header_limits(header, objection):
    found = header_objection(header, open_folder().card.scope.header_limits.to_json())
    assert objection in found if objection else found is None


def test_heatmaps_peak_on_planted_findings_and_depend_on_the_weights(demo_model):
    drawn = [phantom.draw("bacterial", 1000 + i) for i in range(30)]
    images = np.stack([resize(one.pixels, 64) for one in drawn])

    def hits(heatmaps):
        count = 0
        for one, heat in zip(drawn, heatmaps, strict=True):
            near = cv2.dilate(one.finding.astype(np.uint8), np.ones((17, 17)))  # half a map cell
            count += near.flat[cv2.resize(heat, near.shape, interpolation=cv2.INTER_CUBIC).argmax()]
        return count

    assert (
        hits(LiteModel((demo_model / "model.tflite").read_bytes()).run_all(images)["heatmap"]) >= 25
    )
    model, random = answer.load(demo_model / "model.keras"), np.random.default_rng(0)
    (member,) = answer.unwrap(model)[0].members
    member.set_weights([random.permuted(weights) for weights in member.get_weights()])
    assert hits(answer.unblanked(model).predict_on_batch(images[..., None])["heatmap"]) <= 15


def test_the_parent_folder_means_the_newest_version(demo_model, tmp_path):
    for name in ("2", "10", ".partial-x"):
        shutil.copytree(demo_model, tmp_path / name)
    assert open_folder(tmp_path).path.name == "10"


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.tflite", "x", "model.tflite: is damaged"),
        ("model.tflite", None, "model.tflite: is missing"),
        ("card.json", None, "is not a model folder"),
        ("card.json", "{", "card.json: is damaged"),
        ("card.json", '{"format_version": 1}', "card.json: is damaged"),
        ("card.json", json.dumps({"format_version": 3}), "format version 3.*upgrade"),
    ],
)
def test_unusable_model_folders(demo_model, tmp_path, file, content, message):
    folder = shutil.copytree(demo_model, tmp_path / "1")
    (folder / file).write_text(content) if content else (folder / file).unlink()
    with pytest.raises(InputError, match=message):
        Predictor(folder)


@pytest.mark.parametrize("value", [None, 3, "text", [[]], {}])
def test_a_card_with_any_part_replaced_gives_an_answer_or_a_clear_error(
    demo_model, tmp_path, value
):
    folder, card = (
        shutil.copytree(demo_model, tmp_path / "1"),
        open_folder(demo_model).card.to_json(),
    )
    damaged = [card | {key: value} for key in card]
    for key in ("input", "scope", "data", "sha256"):
        damaged += [card | {key: card[key] | {inner: value}} for inner in card[key]]
    refused = 0
    for one in damaged:
        (folder / "card.json").write_text(json.dumps(one))
        try:
            assert Predictor(folder).answer(Frame(film("viral"))).label == "viral"
        except InputError:
            refused += 1
    assert refused > 10


def test_a_folder_of_format_version_1_opens_whole(in_tmp):
    fixture = STORED
    answers = [Predictor(fixture).answer(Frame(film(label))) for label in ("normal", "bacterial")]
    assert [one.label for one in answers] == ["normal", "bacterial"]
    pixels = resize(film("bacterial"), 32)[None, ..., None]
    for outputs in (
        answer.load(fixture / "1" / "model.keras").predict_on_batch(pixels),
        saved_model.run(fixture / "1", pixels, "pixels"),
        onnx.run(fixture / "1" / "model.onnx", pixels[..., 0]),
    ):
        assert outputs["score"][0] == pytest.approx(answers[1].score, abs=0.02)
    data = class_folders(in_tmp / "new", 12)
    assert evaluate(data, fixture).metrics["accuracy"]["value"] > 0.75


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_is_small(name):
    assert sum(file.stat().st_size for file in open_folder(name).path.iterdir()) < 20e6


def test_the_shipped_model_on_real_films(real_data):
    predictor = Predictor("pediatric")

    def answers(archive, step=1):
        with zipfile.ZipFile(real_data / archive) as files:
            for name in files.namelist()[::step]:
                yield name, predictor.answer(next(read_frames(files.read(name))))

    originals = list(answers("kermany_originals.zip"))
    assert sum(a.positive is name.startswith("PNEUMONIA") for name, a in originals) >= 60
    for archive, step in (("dicom.zip", 1), ("ct_sarscov2_224.zip", 40)):
        assert {a.status for _, a in answers(archive, step)} == {"out_of_scope"}


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("model", ["detector", "multilabel"])
def test_a_picture_in_memory_is_the_saved_one_at_screen_size(tmp_path, model, kind):
    content = encoded(cv2.resize(film("bacterial"), (2400, 2100)), kind)
    options = {"min_score": 0.01} if model == "detector" else {}
    (kept,) = Predictor(STORED / model, pictures=True, **options).answer_bytes(content, "x")
    options["overlays" if options else "heatmaps"] = tmp_path
    (saved,) = Predictor(STORED / model, **options).answer_bytes(content, "x")
    whole = cv2.imread(saved.overlay or saved.heatmap)
    assert (kept.picture.shape, whole.shape) == ((896, 1024, 3), (2100, 2400, 3))
    colour = [
        np.ptp(cv2.resize(x, (64, 56), interpolation=cv2.INTER_AREA), axis=2).ravel()
        for x in (kept.picture, whole)
    ]
    assert np.corrcoef(colour)[0, 1] > 0.9 and kept.boxes == saved.boxes
