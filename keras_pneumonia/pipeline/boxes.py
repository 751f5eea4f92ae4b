"""Boxes in training: (left, top, right, bottom) as shares of the frame, then a column a finding.

The last row has no area. In it, 1 marks a finding that the image has at no known place, and -1 a
finding that the image may or may not have.
"""

import tensorflow as tf

_LEAST_VISIBLE = 0.4


def box_rows(label: tf.Tensor, boxes: tf.Tensor, box_label: tf.Tensor) -> tf.Tensor:
    """One example's rows. Class 0 is healthy in ``label`` and padding in ``box_label``."""
    boxed = tf.one_hot(box_label, label.shape[0])[:, 1:]
    unplaced = label[1:] * (1 - tf.reduce_max(boxed, axis=0))
    return tf.concat([tf.concat([boxes, boxed], axis=1), tf.pad(unplaced, [[4, 0]])[None]], axis=0)


def moved(boxes: tf.Tensor, windows: tf.Tensor) -> tf.Tensor:
    """(batch, count, 4) boxes in the picture that ``augment`` cut out through ``windows``.

    A box is taken for the ellipse inside it, or turning would only ever make it grow. One that
    is mostly cut off loses its area.
    """
    inverse = tf.linalg.inv(windows[:, :, :2])
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2 - windows[:, None, :, 2]
    centres = tf.matmul(centres, inverse, transpose_b=True)
    halves = (boxes[..., 2:] - boxes[..., :2]) / 2
    halves = tf.sqrt(tf.matmul(tf.square(halves), tf.square(inverse), transpose_b=True))
    inside = tf.clip_by_value(tf.concat([centres - halves, centres + halves], axis=-1), 0, 1)
    is_kept = area(inside) > _LEAST_VISIBLE * 4 * tf.reduce_prod(halves, axis=-1)
    return tf.where(is_kept[..., None], inside, 0.0)


def area(boxes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_prod(boxes[..., 2:4] - boxes[..., :2], axis=-1)
