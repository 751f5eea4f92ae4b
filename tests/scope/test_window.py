import cv2
import numpy as np
import pytest

from chest_datasets.pixels import resize
from keras_pneumonia.scope.window import boxes_in_picture, boxes_in_window, crop, map_in_picture

WHOLE = np.float32([[0, 0, 1, 1]])


def noise(side, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (side, side), np.uint8)


def cropped(picture, window, size):
    return np.asarray(crop(np.float32(picture[None, ..., None]), window, size))[0, ..., 0]


@pytest.mark.parametrize(("side", "size"), [(256, 96), (128, 128), (300, 128), (128, 224)])
def test_the_whole_window_is_the_usual_resize(side, size):
    picture = noise(side)
    assert np.abs(cropped(picture, WHOLE, size) - resize(picture, size)).max() <= 1


@pytest.mark.parametrize("seed", range(6))
def test_a_crop_equals_slicing_and_then_resizing(seed):
    random, picture = np.random.default_rng(seed), noise(100, seed)
    left, top, right, bottom = box = np.r_[random.integers(0, 30, 2), random.integers(65, 101, 2)]
    expected = resize(picture[top:bottom, left:right], 32)
    assert np.abs(cropped(picture, np.float32([box / 100]), 32) - expected).max() <= 1


def test_a_small_window_is_enlarged_smoothly_and_takes_nothing_from_outside():
    picture = noise(64)
    expected = cv2.resize(picture[16:32, 8:24], (64, 64), interpolation=cv2.INTER_LINEAR)
    assert np.abs(cropped(picture, np.float32([[8, 16, 24, 32]]) / 64, 64) - expected).max() <= 1


def test_boxes_go_into_a_window_and_back():
    window = np.float32([[0.2, 0.1, 0.6, 0.9], [0, 0, 1, 1]])
    boxes = np.float32([[[0.3, 0.5, 0.6, 0.7]]] * 2)
    inside = np.asarray(boxes_in_window(boxes, window))
    np.testing.assert_allclose(inside, [[[0.25, 0.5, 1, 0.75]], boxes[1]], atol=1e-6)
    np.testing.assert_allclose(boxes_in_picture(inside, window), boxes, atol=1e-6)


def test_a_heat_map_lands_in_its_window_with_zeros_around():
    maps = np.float32([[[1, 2], [3, 4]]] * 2)
    laid = map_in_picture(maps, np.float32([[0.5, 0.25, 1, 0.75], [0, 0, 1, 1]]), 4)
    np.testing.assert_allclose(laid[0], [[0, 0, 0, 0], [0, 0, 1, 2], [0, 0, 3, 4], [0, 0, 0, 0]])
    np.testing.assert_allclose(laid[1], np.kron(maps[1], np.ones((2, 2))))
