import json
from zipfile import ZipFile

import cv2
import keras
import numpy as np
import pytest

from chest_datasets import phantom
from chest_datasets.pixels import resize
from keras_pneumonia.models.finder import REASONS, Window, find, load_finder, shipped_finder


@pytest.fixture(scope="module")
def finder():
    return load_finder()


@pytest.fixture(scope="module")
def films(real_data):
    with ZipFile(real_data / "kermany_224.zip") as archive:
        names = sorted(name for name in archive.namelist() if "/val/" in name and "jpeg" in name)
        return [cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), 0) for name in names]


def found_in(finder, pictures, side=256):
    grey = np.float32([resize(np.ascontiguousarray(picture), side) for picture in pictures])
    return {name: np.asarray(value) for name, value in find(finder, grey[..., None]).items()}


def window_for(left, top, right, bottom):
    columns, rows = np.zeros((2, 1, 1, 256, 2), np.float32)
    columns[0, 0, [left, right], [0, 1]] = rows[0, 0, [top, bottom], [0, 1]] = 30
    return (np.asarray(Window()(columns, rows))[0] * 256).tolist()


def test_sides_lean_one_pixel_inwards_or_snap_to_the_edge():
    assert window_for(40, 2, 199, 253) == [41, 0, 199, 256]


def test_crossed_sides_give_the_whole_picture():
    assert window_for(200, 30, 100, 220) == [0, 0, 256, 256]


def test_the_card_lists_the_reasons_that_the_weights_were_trained_for(finder):
    assert json.loads((shipped_finder() / "card.json").read_text())["reasons"] == REASONS
    assert finder.output["logits"].shape == (None, 1 + len(REASONS))


def test_phantoms_blanks_and_noise_are_refused(finder):
    pictures = [phantom.draw(label, 5).pixels for label in phantom.CLASSES]
    pictures += [np.full((64, 64), grey, np.uint8) for grey in (0, 128, 255)]
    pictures += [np.random.default_rng(0).integers(0, 256, (256, 256), np.uint8)]
    found = found_in(finder, pictures)
    assert (found["logits"].argmax(axis=1) == 1).all()
    assert all(np.isfinite(value).all() for value in found.values())


@pytest.mark.parametrize("side", [128, 256, 512])
def test_a_drawn_film_is_located_on_a_page_inside_a_larger_model(finder, side):
    page = np.full((600, 1000), 70, np.uint8)
    page[90:540, 400:850] = cv2.resize(phantom.draw("normal", 1).pixels, (450, 450))
    grey = keras.Input((side, side, 1))
    model = keras.Model(grey, find(finder, grey)["window"])
    window = model(np.float32(resize(page, side))[None, ..., None])[0]
    np.testing.assert_allclose(window, [0.4, 0.15, 0.85, 0.9], atol=0.015)


def test_bare_films_of_children_are_accepted_whole(finder, films):
    found = found_in(finder, films)
    assert (found["logits"].argmax(axis=1) == 0).all()
    assert (found["window"] == [0, 0, 1, 1]).all()
    assert np.median(found["age"]) < 8


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda film: film[:, :112], "one lung"),
        (lambda film: film[112:], "cut off"),
        (np.rot90, "sideways"),
        (lambda film: 255 - film, "inverted"),
        (lambda film: cv2.GaussianBlur(film, (0, 0), 8), "blur"),
        (lambda film: np.hstack([film, film]), "several"),
    ],
)
def test_a_spoiled_film_is_refused_for_its_own_reason(finder, films, spoil, words):
    (reason,) = (position for position, text in enumerate(REASONS, 1) if words in text)
    verdicts = found_in(finder, map(spoil, films))["logits"].argmax(axis=1)
    assert np.mean(verdicts == reason) >= 0.8
