"""Match anchors to boxes, then focal loss for the findings and Huber loss for the offsets."""

from collections.abc import Callable

import keras
import keras_cv
import numpy as np
import tensorflow as tf

from keras_pneumonia.models.detection.anchors import anchor_boxes, iou, to_offsets
from keras_pneumonia.pipeline.boxes import area
from keras_pneumonia.recipes.detection import Detection

_HUBER_DELTA = 0.1


def match(rows: tf.Tensor, anchors: np.ndarray, least_iou: float) -> tf.Tensor:
    """(batch, anchors, row): the row that each anchor must find, or zeros.

    keras-cv's own forced match would also give anchor 0 to every row of padding, so each box's
    best anchor is raised above the threshold here.
    """
    overlap = iou(tf.tile(anchors[None], [tf.shape(rows)[0], 1, 1]), rows[..., :4])
    is_best = (overlap > 0) & (overlap >= tf.reduce_max(overlap, axis=1, keepdims=True))
    first_best = is_best & (tf.cumsum(tf.cast(is_best, tf.int32), axis=1) == 1)
    matcher = keras_cv.layers.BoxMatcher([least_iou], [0, 1], dtype="float32")
    row, is_matched = matcher(overlap + tf.cast(first_best, tf.float32))
    return tf.one_hot(row, rows.shape[1]) @ rows * tf.cast(is_matched, tf.float32)[..., None]


def place_loss(matched: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Cross-entropy over each image's anchors, summed over the findings that have a box.

    Focal loss mostly learns that a finding is rare. This learns from every box where it lies.
    """
    shares = tf.math.divide_no_nan(matched, tf.reduce_sum(matched, axis=1, keepdims=True))
    return -tf.reduce_sum(shares * tf.nn.log_softmax(logits, axis=1), axis=(1, 2))


def detection_loss(settings: Detection, size: int) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """A loss for each image, from the rows that ``pipeline.boxes`` describes."""
    anchors = anchor_boxes(settings, size)
    focal = keras_cv.losses.FocalLoss(0.25, settings.focal_gamma, True, dtype="float32")

    def loss(rows: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        wanted = match(rows, anchors, settings.match_iou)
        findings, logits = wanted[..., 4:], outputs[..., 4:]
        is_positive = tf.reduce_max(findings, axis=-1)
        by_finding = focal.call(findings[..., None], logits[..., None])
        is_known = 1 + tf.minimum(tf.reduce_min(rows[..., 4:], axis=1), 0)
        by_finding *= is_known[:, None]
        if settings.mask_unboxed:
            has_no_place = tf.cast(area(rows) <= 0, tf.float32)[..., None]
            unplaced = tf.reduce_max(rows[..., 4:] * has_no_place, axis=1, keepdims=True)
            by_finding *= tf.maximum(1 - unplaced, findings)
        offsets = to_offsets(wanted[..., :4], anchors)
        by_anchor = keras.losses.huber(offsets, outputs[..., :4], _HUBER_DELTA) * is_positive
        total = tf.reduce_sum(by_finding, (1, 2)) + settings.box_weight * tf.reduce_sum(
            by_anchor, 1
        )

        images = tf.cast(tf.shape(rows)[0], tf.float32)
        counts = tf.stack([tf.reduce_sum(is_positive), images])
        if replica := tf.distribute.get_replica_context():  # there is none while Keras builds
            counts = replica.all_reduce("SUM", counts)
        positives, images = tf.unstack(counts)
        listed = tf.reduce_max(rows[..., 4:], axis=1)
        errors = keras.ops.binary_crossentropy(listed * is_known, tf.reduce_max(logits, 1), True)
        whole_image = tf.reduce_mean(errors * is_known, axis=1)
        losses = total * images / (positives + 1) + settings.image_weight * whole_image
        if settings.any_weight:
            odds = tf.reduce_logsumexp(tf.reduce_max(logits, 1), 1)
            is_diseased = tf.reduce_max(listed * is_known, axis=1)
            losses += settings.any_weight * keras.ops.binary_crossentropy(is_diseased, odds, True)
        if settings.place_weight:
            losses += settings.place_weight * place_loss(findings, logits)
        return losses

    return loss
