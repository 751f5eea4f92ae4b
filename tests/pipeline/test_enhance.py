import cv2
import numpy as np
import pytest
import tensorflow as tf
from imblearn.over_sampling import ADASYN
from scipy import ndimage
from skimage.restoration import denoise_wavelet

from helpers import films
from keras_pneumonia.pipeline.adasyn import adasyn
from keras_pneumonia.pipeline.enhance import STEPS


def diffused(image):
    x = image / 255
    for _ in range(10):
        down, right = (np.diff(x, axis=axis) for axis in (0, 1))
        down, right = (gap * np.exp(-((gap / 0.1) ** 2)) for gap in (down, right))
        flow = np.diff(down, axis=0, prepend=0, append=0) + np.diff(right, prepend=0, append=0)
        x = x + 0.2 * flow
    return 255 * x


def fuzzy(image):
    stretched = (image - image.min()) / np.ptp(image) * 255
    grey = stretched.round()
    deviation = grey.std()
    similarity = ndimage.generic_filter(
        grey, lambda w: (1 - np.abs(w - w[4]) / deviation).clip(0).mean(), 3, mode="nearest"
    )
    below = np.bincount(grey.astype(int).ravel(), 1 - similarity.ravel(), 256).cumsum()
    return (stretched + 255 * (below / below[-1])[grey.astype(int)]) / 2


def haar(image):
    options = {"wavelet": "haar", "wavelet_levels": 1, "method": "VisuShrink"}
    return denoise_wavelet(image.astype(float), **options)


PEERS = {
    "equalise": (cv2.equalizeHist, 0),
    "bilateral": (lambda image: cv2.bilateralFilter(np.float32(image), 5, 25.5, 1.5), 0.05),
    "diffusion": (diffused, 0.01),
    "wavelet": (haar, 0.05),
    "fuzzy": (fuzzy, 0.6),
    "bicubic": (lambda image: cv2.resize(image, None, None, 2, 2, cv2.INTER_CUBIC), 1),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("size", [48, 33])
def test_each_step_equals_its_peer(step, size):
    peer, tolerance = PEERS[step]
    images = films(3, size)
    if step == "wavelet":  # scikit-image leaves exact zeros out of its noise estimate
        images = images + np.random.default_rng(0).normal(0, 5, images.shape)
    ours = STEPS[step](tf.constant(images, tf.float32))
    np.testing.assert_allclose(ours, [peer(image) for image in images], atol=tolerance)


@pytest.mark.parametrize("step", STEPS)
def test_a_constant_image_stays_as_it_is(step):
    np.testing.assert_allclose(STEPS[step](tf.fill((1, 32, 32), 77.0)), 77, atol=0.01)


def test_adasyn_makes_as_many_as_imbalanced_learn_and_blends_classmates():
    labels = np.repeat([0, 1, 2], [60, 25, 12])
    images = np.random.default_rng(0).integers(0, 200, (97, 32, 32)).astype(np.uint8)
    images[:, 0, 0] = labels
    ours, our_labels = adasyn(images, labels)
    _, their_labels = ADASYN(random_state=0).fit_resample(images.reshape(97, -1) * 1.0, labels)
    assert np.bincount(our_labels).tolist() == np.bincount(their_labels).tolist()
    np.testing.assert_array_equal(ours[:, 0, 0], our_labels)
    assert {image.tobytes() for image in images} < {image.tobytes() for image in ours}


def test_adasyn_fills_classes_that_never_meet():
    labels = np.repeat([0, 1], [16, 8])
    images = np.broadcast_to((labels * 200 + np.arange(24))[:, None, None], (24, 32, 32))
    assert np.bincount(adasyn(images.astype(np.uint8), labels)[1]).tolist() == [16, 16]
