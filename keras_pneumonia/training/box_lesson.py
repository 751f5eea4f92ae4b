"""The lesson of a detector."""

import keras
import numpy as np
import tensorflow as tf

from keras_pneumonia.models.detection.loss import detection_loss
from keras_pneumonia.models.running import Run
from keras_pneumonia.pipeline.batches import box_targets, rows_inside_frame
from keras_pneumonia.pipeline.boxes import area
from keras_pneumonia.pipeline.prepared import Prepared
from keras_pneumonia.recipes.schema import NetworkRecipe
from keras_pneumonia.training.lesson import Lesson
from keras_pneumonia.training.validation import auc_or_chance

_IMAGES_AT_ONCE = 128


def _loss_of(recipe: NetworkRecipe) -> keras.losses.Loss:
    assert recipe.detection
    side = recipe.image_size * 2 ** recipe.preprocess.count("bicubic")
    return detection_loss(recipe.detection, side)


def box_lesson(data: Prepared, recipe: NetworkRecipe) -> Lesson:
    assert recipe.detection
    share, boxed = recipe.detection.boxed_share, int(data.column("train", "box_label").any(1).sum())
    unboxed = data.sizes["train"] - boxed
    repeats = max(1, round(share / (1 - share) * unboxed / boxed))

    def repeated(image: tf.Tensor, rows: tf.Tensor) -> tf.data.Dataset:
        count = tf.where(tf.reduce_any(area(rows) > 0), repeats, 1)
        return tf.data.Dataset.from_tensors((image, rows)).repeat(tf.cast(count, tf.int64))

    held_out = [
        (images.numpy()[..., 0], rows_inside_frame(images, rows).numpy())
        for images, rows in data.stream("validation", boxes=True).batch(_IMAGES_AT_ONCE)
    ]
    loss = tf.function(_loss_of(recipe))

    def validate(run: Run, limit: int) -> dict[str, float]:
        losses, strongest, is_diseased = [], [], []
        for images, rows in held_out[: -(-limit // _IMAGES_AT_ONCE)]:
            outputs = run(images)
            losses.append(loss(rows, outputs))
            strongest.append(outputs[..., 4:].max(axis=(1, 2)))
            is_diseased.append((rows[..., 4:] > 0).any(axis=(1, 2)))
        return {
            "validation_loss": float(np.concatenate(losses).mean()),
            "validation_auc": auc_or_chance(*map(np.concatenate, (is_diseased, strongest))),
        }

    return Lesson(
        "network",
        data.stream("train", boxes=True).flat_map(repeated),
        boxed * repeats + unboxed,
        len(data.classes),
        box_targets,
        validate,
        _loss_of,
        criterion="validation_loss",
    )
