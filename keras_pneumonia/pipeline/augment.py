"""Random changes of framing and look, a batch at a time, in stateless TensorFlow operations."""

import math
from collections.abc import Callable

import tensorflow as tf

from keras_pneumonia.recipes.augmentation import Augmentation, only

Uniform = Callable[[float, float], tf.Tensor]


def augment(
    images: tf.Tensor,
    seed: tf.Tensor,
    settings: Augmentation,
    rows: slice = slice(None),
    batch_size: int | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """(batch, size, size, 1) grey levels, changed at random. The same seed repeats the result.

    ``images`` may be only some ``rows`` of a batch. Also returns the (batch, 2, 3) windows: the
    affine maps from a place in the result to its place in ``images``, in shares of the side.
    """
    if settings == only():
        return tf.cast(images, tf.float32), tf.eye(2, 3, [images.shape[0]])
    noise_seed, *seeds = tf.unstack(tf.random.split(seed, 24))
    count = batch_size or images.shape[0]

    def uniform(low: float, high: float) -> tf.Tensor:
        return tf.random.stateless_uniform([count, 1, 1], seeds.pop(), low, high)[rows]

    def factor(log_range: float) -> tf.Tensor:
        return tf.exp(uniform(-log_range, log_range))

    x, windows = _reframe(tf.cast(images[..., 0], tf.float32) / 255, uniform, settings)
    if settings.sharpness or settings.local_contrast:
        # Scanners differ in edge enhancement at two scales, and it often goes with the label.
        sharpen = uniform(-1, 1) * settings.sharpness
        fine = x - _blur(x, uniform(0.004, 0.01))
        x += fine * tf.where(sharpen < 0, tf.maximum(1.4 * sharpen, -1), 2 * sharpen)
        coarse = _blur(x, uniform(0.012, 0.044))
        x = coarse + (x - coarse) * factor(settings.local_contrast)
    x = tf.exp(tf.math.log(tf.clip_by_value(x, 1e-4, 1)) * factor(settings.gamma))
    x = (x - 0.5) * factor(settings.contrast) + 0.5 + uniform(-0.3, 0.3) * settings.contrast
    noise = tf.random.stateless_uniform([count, *x.shape[1:]], noise_seed, -1, 1)[rows]
    x += noise * uniform(0, settings.noise)
    return tf.clip_by_value(x, 0, 1)[..., None] * 255, windows


def _reframe(x: tf.Tensor, uniform: Uniform, settings: Augmentation) -> tuple[tf.Tensor, ...]:
    size = x.shape[1]
    centre = (size - 1) / 2
    view = uniform(*settings.field_of_view)
    stretch = tf.exp(uniform(-settings.stretch, settings.stretch))
    mirror = tf.where(uniform(0, 1) < 0.5, -1.0, 1.0) if settings.flip else 1.0
    width, height = view * stretch * mirror, view / stretch
    angle = uniform(-1, 1) * math.radians(settings.degrees)
    reach = size * (settings.shift + 0.35 * tf.abs(1 - view))
    shear = uniform(-1, 1) * math.radians(settings.shear_degrees) if settings.shear_degrees else 0.0
    rows = []
    for a, b in (
        (width * tf.cos(angle), -height * tf.sin(angle + shear)),
        (width * tf.sin(angle), height * tf.cos(angle + shear)),
    ):
        rows += [a, b, centre - (a + b) * centre + reach * uniform(-1, 1)]
    transforms = tf.pad(tf.concat(rows, axis=1)[..., 0], [[0, 0], [0, 2]])
    # Most borders are black; some are grey or white.
    border = tf.clip_by_value(uniform(-3, 1.3), 0, 1)
    moved = tf.raw_ops.ImageProjectiveTransformV3(
        images=(x - border)[..., None],
        transforms=transforms,
        output_shape=[size, size],
        fill_value=0.0,
        interpolation="BILINEAR",
    )
    # The operator counts from the centre of the first pixel; shares count from its corner.
    linear, offset = tf.split(tf.reshape(transforms[:, :6], [-1, 2, 3]), [2, 1], axis=2)
    offset = (offset + 0.5 - 0.5 * tf.reduce_sum(linear, axis=2, keepdims=True)) / size
    return tf.ensure_shape(moved[..., 0], x.shape) + border, tf.concat([linear, offset], axis=2)


def _blur(x: tf.Tensor, sigma: tf.Tensor) -> tf.Tensor:
    """Two matrix products give each image its own Gaussian. ``sigma`` is a share of the side."""
    line = tf.range(x.shape[1], dtype=tf.float32) / x.shape[1]
    # The floor keeps products out of the denormal range, where CPUs crawl.
    kernel = tf.exp(tf.maximum(-0.5 * tf.square(line[:, None] - line) / tf.square(sigma), -30.0))
    kernel /= tf.reduce_sum(kernel, axis=2, keepdims=True)
    return tf.matmul(kernel @ x, kernel, transpose_b=True)
