import cv2
import numpy as np
import pytest

from helpers import films
from keras_pneumonia.pipeline.framing import untrim, without_frame

IMAGES = films(6, 64)


def trimmed(images):
    return np.asarray(without_frame(images[..., None])[0])[..., 0].round().clip(0, 255)


def test_a_picture_without_a_frame_is_unchanged():
    bars = np.pad(IMAGES[:, 8:-8], ((0, 0), (8, 8), (0, 0)))
    for images in (IMAGES, bars, np.zeros_like(IMAGES)):
        np.testing.assert_array_equal(trimmed(images), images)


@pytest.mark.parametrize("grey", [90, 255])
def test_a_frame_is_cut_as_opencv_would_crop_and_enlarge(grey):
    framed = np.pad(IMAGES[:1], ((0, 0), (8, 8), (8, 8)), constant_values=grey)
    expected = cv2.resize(IMAGES[0, 1:-1, 1:-1], (80, 80), interpolation=cv2.INTER_CUBIC)
    inner = np.s_[3:-3, 3:-3]
    np.testing.assert_allclose(trimmed(framed)[0][inner], expected[inner].astype(int), atol=1)


def test_maps_go_back_inside_the_frame():
    maps = np.asarray(untrim(np.ones((2, 8, 8), np.float32), np.array([0, 0.25], np.float32)))
    np.testing.assert_array_equal(maps, [np.ones((8, 8)), np.pad(np.ones((4, 4)), 2)])
