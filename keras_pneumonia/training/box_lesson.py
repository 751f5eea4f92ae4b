"""The lesson of a detector."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from keras_pneumonia.models.detection.loss import detection_loss
from keras_pneumonia.models.running import Run
from keras_pneumonia.pipeline.batches import box_targets, rows_inside_frame
from keras_pneumonia.pipeline.prepared import Prepared
from keras_pneumonia.recipes.detection import Detection, position_of
from keras_pneumonia.recipes.schema import NetworkRecipe
from keras_pneumonia.training.lesson import Lesson
from keras_pneumonia.training.validation import auc_or_chance

_IMAGES_AT_ONCE = 128
_MOST_REPEATS = 30


def _loss_of(recipe: NetworkRecipe) -> keras.losses.Loss:
    assert recipe.detection
    side = recipe.image_size * 2 ** recipe.preprocess.count("bicubic")
    return detection_loss(recipe.detection, side)


def repeats_of(
    is_boxed: np.ndarray, is_healthy: np.ndarray, is_ap: np.ndarray, settings: Detection
) -> np.ndarray:
    """How often each image comes in an epoch, so that each kind gets its share."""
    if not (settings.unboxed_share or settings.balance_views):
        odds = settings.boxed_share / (1 - settings.boxed_share)
        return np.where(is_boxed, max(1, round(odds * (~is_boxed).sum() / is_boxed.sum())), 1)
    is_unboxed = ~is_boxed & ~is_healthy
    unboxed = settings.unboxed_share or (1 - settings.boxed_share) * is_unboxed[~is_boxed].mean()
    shares = settings.boxed_share, unboxed, 1 - settings.boxed_share - unboxed
    kinds = [
        pair
        for pair in zip((is_boxed, is_unboxed, is_healthy), shares, strict=True)
        if pair[0].any()
    ]
    ap_share = np.average([is_ap[kind].mean() for kind, _ in kinds], weights=[s for _, s in kinds])
    weights = np.zeros(len(is_boxed))
    for kind, share in kinds:
        has_both = settings.balance_views and 0 < is_ap[kind].mean() < 1
        views = [(is_ap, ap_share), (~is_ap, 1 - ap_share)] if has_both else [(kind, 1)]
        for view, part in views:
            weights[kind & view] = share * part / (kind & view).sum()
    return np.round(weights / weights.min()).clip(max=_MOST_REPEATS).astype(int)


def _ruling_out(settings: Detection, findings: list[str]) -> Callable[..., tuple[tf.Tensor, ...]]:
    """Applies ``absent_without`` to one example."""
    needs = np.zeros((len(findings),) * 2, np.float32)
    for finding, signs in settings.absent_without.items():
        needs[position_of(finding, findings), [position_of(sign, findings) for sign in signs]] = 1

    def rule_out(image: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
        is_possible = tf.reduce_max(tf.abs(rows[:, 4:]), axis=0)
        is_ruled_out = tf.logical_and(needs.any(axis=1), tf.linalg.matvec(needs, is_possible) == 0)
        return image, tf.where(tf.pad(is_ruled_out, [[4, 0]]), tf.maximum(rows, 0), rows)

    return rule_out


def box_lesson(data: Prepared, recipe: NetworkRecipe) -> Lesson:
    assert recipe.detection
    boxes, labels, views = (data.column("train", name) for name in ("box_label", "label", "view"))
    repeats = repeats_of(boxes.sum(axis=1) > 0, labels[:, 0] > 0, views == b"ap", recipe.detection)
    counted = tf.data.Dataset.zip(
        data.stream("train", boxes=True).map(_ruling_out(recipe.detection, data.classes[1:])),
        tf.data.Dataset.from_tensor_slices(repeats.astype(np.int64)),
    )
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
        counted.flat_map(lambda pair, count: tf.data.Dataset.from_tensors(pair).repeat(count)),
        int(repeats.sum()),
        len(data.classes),
        box_targets,
        validate,
        _loss_of,
        criterion="validation_loss",
    )
