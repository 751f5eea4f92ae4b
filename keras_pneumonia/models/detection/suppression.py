"""Every anchor's box to the few that are kept."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from keras_pneumonia.models.detection.anchors import iou
from keras_pneumonia.support.tensors import take_rows

MOST_BOXES = 100
_CANDIDATES_PER_FINDING = 100
_LEAST_SCORE = 0.001
_VOTING_IOU = 0.3


def candidates(decoded: Any) -> tuple[Any, Any]:
    """Each finding's best anchors: (batch, findings, count) logits, best first, and their boxes."""
    count = min(_CANDIDATES_PER_FINDING, decoded.shape[1])
    logits, anchors = ops.top_k(ops.transpose(decoded[..., 4:], (0, 2, 1)), count)
    anchors = ops.reshape(anchors, (-1, logits.shape[1] * count))
    return logits, ops.clip(take_rows(decoded[..., :4], anchors), 0, 1)


def suppress(scores: Any, boxes: Any, most_iou: float, voting: bool) -> tuple[Any, Any, Any]:
    """The boxes, scores and finding numbers (from 1) that survive, best first, then zeros."""
    _, findings, count = scores.shape
    scores = ops.reshape(scores, (-1, findings * count))
    finding = np.repeat(np.arange(1, findings + 1, dtype=np.int32), count)
    apart = boxes + 2 * finding[:, None].astype(np.float32)  # findings never suppress each other

    def survivors(image: tuple[Any, Any]) -> tuple[Any, Any]:
        # keras-cv's layer lets one finding suppress another, and its padding fails in browsers.
        kept, valid = tf.raw_ops.NonMaxSuppressionV4(
            boxes=image[0],
            scores=image[1],
            max_output_size=MOST_BOXES,
            iou_threshold=most_iou,
            score_threshold=_LEAST_SCORE,
            pad_to_max_output_size=True,
        )
        is_real = tf.cast(tf.range(MOST_BOXES) < valid, tf.int32)
        return tf.reshape(kept, [MOST_BOXES]) * is_real, is_real

    if scores.shape[0] == 1:  # TFLite, where a loop would be a second graph
        kept, is_real = (value[None] for value in survivors((apart[0], scores[0])))
    else:
        spec = tf.TensorSpec([MOST_BOXES], tf.int32)
        kept, is_real = tf.map_fn(survivors, (apart, scores), fn_output_signature=(spec, spec))
    kept_boxes, real = take_rows(boxes, kept), ops.cast(is_real, "float32")
    if voting:
        overlaps = ops.cast(iou(take_rows(apart, kept), apart) >= _VOTING_IOU, "float32")
        votes = overlaps * ops.square(scores)[:, None]
        kept_boxes = ops.matmul(votes, boxes) / (ops.sum(votes, axis=2, keepdims=True) + 1e-12)
    labels = ops.take(finding, kept) * is_real
    return kept_boxes * real[..., None], take_rows(scores, kept) * real, labels
