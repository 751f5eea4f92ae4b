import numpy as np
import pytest
import tensorflow as tf
from skimage.exposure import match_histograms

from chest_datasets.sources import open_source
from helpers import STORED, films
from keras_pneumonia.pipeline.augment import augment
from keras_pneumonia.pipeline.batches import class_targets, training_batches
from keras_pneumonia.pipeline.prepared import prepare
from keras_pneumonia.pipeline.shifts import shifted
from keras_pneumonia.recipes.augmentation import Augmentation, only
from keras_pneumonia.scope.restyle import match_histogram

IMAGES = films(12, 48)


def augmented(**changes):
    return augment(tf.constant(IMAGES[..., None]), tf.constant([1, 2]), only(**changes))[0][
        ..., 0
    ].numpy()


def test_no_augmentation_changes_nothing():
    np.testing.assert_array_equal(augmented(), IMAGES)
    np.testing.assert_allclose(augmented(shift=1e-9, sharpness=1e-9), IMAGES, atol=0.05)


def test_each_setting_changes_the_pixels():
    for name in Augmentation.model_fields:
        default = getattr(Augmentation(), name) or 5
        assert np.abs(augmented(**{name: default}) - IMAGES).mean() > 0.2, name


def test_a_flip_is_a_mirror_image():
    kinds = {
        tuple(np.allclose(after, x, atol=0.05) for x in (before, before[:, ::-1]))
        for before, after in zip(IMAGES, augmented(flip=True), strict=True)
    }
    assert kinds == {(True, False), (False, True)}


def test_batches_follow_their_seed_and_keep_labels_with_images():
    examples = tf.data.Dataset.from_tensor_slices((IMAGES[..., None], np.arange(12) % 3))

    def epoch(seed, augmentation, shard=(0, 1)):
        batches = training_batches(
            examples,
            targets=class_targets([1, 2, 3]),
            augmentation=augmentation,
            batch_size=4,
            steps=5,
            seeds=[seed],
            shard=shard,
        )
        return [np.concatenate(part) for part in zip(*batches, strict=True)]

    np.testing.assert_array_equal(epoch(1, Augmentation())[0], epoch(1, Augmentation())[0])
    assert not np.array_equal(epoch(1, Augmentation())[0], epoch(2, Augmentation())[0])
    images, labels, weights = epoch(1, only())
    source = np.abs(images[:, None, ..., 0] - IMAGES).mean(axis=(2, 3)).argmin(axis=1)
    assert sorted(source[:12]) == list(range(12))
    np.testing.assert_array_equal(labels.argmax(axis=1), source % 3)
    np.testing.assert_array_equal(weights, source % 3 + 1)
    halves = [epoch(1, Augmentation(), (worker, 2))[0].reshape(5, 2, -1) for worker in (0, 1)]
    whole = epoch(1, Augmentation())[0].reshape(5, 4, -1)
    np.testing.assert_allclose(np.concatenate(halves, axis=1), whole, atol=0.05)


def test_histogram_matching_equals_scikit_image():
    image, reference = IMAGES[0], 255 - IMAGES[1] // 2
    assert (
        np.abs(
            match_histogram(image, reference) - match_histograms(image, reference).astype(float)
        ).mean()
        < 1.5
    )


def test_the_harder_validation_set_is_fixed_and_different():
    hard = shifted(IMAGES)
    np.testing.assert_array_equal(hard, shifted(IMAGES))
    assert np.abs(hard.astype(int) - IMAGES).mean(axis=(1, 2)).min() > 3


@pytest.mark.parametrize(
    "pattern", ["*train.tfrecord*", "dataset_info.json", "features.json", "metadata.json"]
)
@pytest.mark.parametrize("damage", ["cut", "flipped", "deleted"])
def test_a_damaged_cache_is_rebuilt(tmp_path, pattern, damage):
    catalog = open_source(STORED / "unfinished" / "folders.zip")
    before = prepare(catalog, 32, None, tmp_path / "cache").load("train").image
    (file,) = tmp_path.rglob(pattern)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.unlink() if damage == "deleted" else file.write_bytes(
        content[: 20 if damage == "cut" else None]
    )
    np.testing.assert_array_equal(
        prepare(catalog, 32, None, tmp_path / "cache").load("train").image, before
    )
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
