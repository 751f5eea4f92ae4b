import cv2
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from keras_pneumonia.models import registry
from keras_pneumonia.models.detection.anchors import DecodeBoxes, anchor_boxes, to_offsets
from keras_pneumonia.models.detection.efficientdet import Fuse
from keras_pneumonia.models.detection.loss import detection_loss, match, place_loss
from keras_pneumonia.models.detection.suppression import suppress
from keras_pneumonia.models.network import build_network
from keras_pneumonia.pipeline.batches import box_targets, training_batches
from keras_pneumonia.pipeline.boxes import box_rows
from keras_pneumonia.recipes.augmentation import only
from keras_pneumonia.recipes.detection import Detection
from keras_pneumonia.training.box_lesson import _ruling_out

SQUARES = Detection(coarsest_level=5, anchor_scale=1, octaves=1, aspect_ratios=[1])


def learned(network):
    return sum(w.numpy().size for w in network.weights if not w.name.startswith("moving"))


def test_d0_has_the_published_parameters_and_anchors():
    recipe = registry.recipe_for("efficientdet", {}, preset="paper")
    network = build_network(recipe, 1 + 8)
    assert learned(network) == 3_832_097
    assert network.count_params() == 3_832_097 + 47_136
    assert network.output_shape == (None, 49_104, 4 + 8)
    anchors = 512 * anchor_boxes(recipe.detection, 512)
    assert len(anchors) == 49_104
    np.testing.assert_allclose(anchors[0], [-12, -12, 20, 20])


@pytest.mark.parametrize(("scale", "count"), [(1, 6_625_898), (2, 8_097_039)])
def test_d1_and_d2_have_the_published_parameters(scale, count):
    changes = {"image_size": 128, "options": {"scale": scale}}
    recipe = registry.recipe_for("efficientdet", changes, preset="paper")
    assert learned(build_network(recipe, 1 + 90)) == count


@pytest.mark.parametrize("size", [72, 100])
def test_outputs_and_anchors_agree_at_any_size(size):
    recipe = registry.recipe_for(
        "efficientdet", {"image_size": size, "detection": {"coarsest_level": 7}}
    )
    assert build_network(recipe, 2).output_shape[1] == len(anchor_boxes(recipe.detection, size))


def test_a_node_fuses_by_hand():
    fine, coarse = (
        np.ones((1, 3, 3, 2), "float32"),
        np.arange(8, dtype="float32").reshape(1, 2, 2, 2),
    )
    fuse = Fuse()
    fuse([fine, fine, coarse])
    fuse.shares.assign([1, -5, 3])
    expected = (fine + 3 * coarse.repeat(2, 1).repeat(2, 2)[:, :3, :3]) / 4.0001
    np.testing.assert_allclose(fuse([fine, fine, coarse]), expected, rtol=1e-5)


def test_decoding_undoes_the_offsets():
    anchors = anchor_boxes(SQUARES, 32)
    boxes = np.tile(np.float32([0.1, 0.2, 0.5, 0.9]), (1, len(anchors), 1))
    decoded = DecodeBoxes(SQUARES.model_dump(), 32)(to_offsets(boxes, anchors))
    np.testing.assert_allclose(decoded, boxes, atol=1e-5)


def test_each_box_gets_its_best_anchor_and_padding_none():
    rows = tf.constant(
        [[[0.26, 0.01, 0.3, 0.05, 0, 1], [0, 0, 1, 1, 1, 0], [0] * 6, [0] * 5 + [1]]]
    )
    wanted = match(rows, anchor_boxes(SQUARES, 32), 0.5).numpy()[0]
    assert np.argwhere(wanted[:, 4:]).tolist() == [[1, 1], [20, 0]]


@pytest.mark.parametrize("mask", [True, False])
def test_the_loss_by_hand(mask):
    """One box that is the coarsest anchor, and a second finding that is listed without a box."""
    rows = box_rows(tf.constant([0.0, 1, 1]), tf.constant([[0.0, 0, 1, 1]]), tf.constant([1]))
    outputs = np.full((1, 21, 6), -1, np.float32)
    p = expit(-1)
    positive, negative = -0.25 * (1 - p) ** 1.5 * np.log(p), -0.75 * p**1.5 * np.log(1 - p)
    focal = positive + (20 if mask else 41) * negative
    huber = 4 * 0.1 * (1 - 0.05)
    loss = detection_loss(SQUARES.model_copy(update={"mask_unboxed": mask}), 32)
    assert float(loss(rows[None], outputs)[0]) == pytest.approx(
        focal / 2 + 50 * huber / 8, rel=1e-4
    )


def test_the_place_loss_by_hand():
    """The first finding lies on two anchors of three, and the second has no box."""
    matched = tf.constant([[[1.0, 0], [1, 0], [0, 0]]])
    logits = np.log(np.float32([[[4, 9], [2, 1], [2, 5]]]))
    expected = -(np.log(4 / 8) + np.log(2 / 8)) / 2
    for shift in (0, -7):  # whether the image has the finding is another loss's matter
        assert float(place_loss(matched, logits + shift)[0]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("batch", [1, 2])
def test_suppression_is_within_a_finding_and_voting_is_a_weighted_mean(batch):
    boxes = [[0, 0, 0.4, 0.4], [0.1, 0, 0.5, 0.4], [0.6, 0.6, 1, 1]] * 2
    scores = tf.constant([[[0.8, 0.4, 0.3], [0.7, 0.0, 0.0]]] * batch)
    for voting, left in ((False, 0), (True, 0.1 * 0.16 / (0.64 + 0.16))):
        kept, kept_scores, labels = suppress(scores, tf.constant([boxes] * batch), 0.5, voting)
        assert labels.numpy()[-1, :4].tolist() == [1, 2, 1, 0]
        np.testing.assert_allclose(kept_scores[-1, :4], [0.8, 0.7, 0.3, 0])
        np.testing.assert_allclose(kept[-1, :4, 0], [left, 0, 0.6, 0], atol=1e-5)


@pytest.mark.parametrize(("seed", "frame"), [(0, 0), (1, 0), (2, 8)])
def test_boxes_move_with_the_pixels(seed, frame):
    y, x = (np.mgrid[:96, :96] + 0.5) / 96
    spot = np.hypot((x - 0.35) / 0.15, (y - 0.55) / 0.08) < 1
    image = np.zeros((96, 96, 1), np.uint8)
    image[frame : 96 - frame, frame : 96 - frame] = np.linspace(20, 60, 96 - 2 * frame)[:, None]
    image[spot] = 255
    examples = tf.data.Dataset.from_tensors((image, np.float32([[0.2, 0.47, 0.5, 0.63, 1]])))
    changes = only(field_of_view=(0.85, 1.0), stretch=0.1, degrees=25, shear_degrees=8, flip=True)
    options = {"augmentation": changes, "batch_size": 16, "steps": 1, "seeds": [seed]}
    ((images, rows),) = training_batches(examples, targets=box_targets, **options)
    for picture, row in zip(images.numpy()[..., 0], rows.numpy(), strict=True):
        middle = np.s_[2:-2, 2:-2]
        count, _, stats, _ = cv2.connectedComponentsWithStats(
            (picture[middle] > 150).astype(np.uint8)
        )
        seen = [np.r_[box[:2], box[:2] + box[2:4]] + 2 for box in stats[1:count]]
        assert min(np.abs(box - 96 * row[0, :4]).max() for box in seen) <= 2


def test_an_unknown_finding_costs_nothing_unless_it_is_ruled_out():
    settings = SQUARES.model_copy(update={"image_weight": 1, "absent_without": {"A": ["b"]}})
    loss, no_box = detection_loss(settings, 32), (tf.zeros((1, 4)), tf.constant([0]))
    quiet = np.full((1, 21, 7), -3, np.float32)
    loud = quiet + np.float32([0, 0, 0, 0, 6, 0, 0])
    for label, is_free in (
        ([0.0, -1, 1, 0], True),
        ([0.0, -1, -1, 1], True),
        ([0.0, -1, 0, 1], False),
    ):
        rows = _ruling_out(settings, ["a", "b", "c"])(None, box_rows(tf.constant(label), *no_box))[
            1
        ]
        assert (float(loss(rows[None], loud)[0]) == float(loss(rows[None], quiet)[0])) == is_free
