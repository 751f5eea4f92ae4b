"""Decide whether training data is of frontal chests, and if so cut out its films."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from keras_pneumonia.models import finder as finders
from keras_pneumonia.models.chest_check import ANY_AGE, ChestCheck
from keras_pneumonia.models.running import batched
from keras_pneumonia.pipeline.prepared import Example, Prepared
from keras_pneumonia.recipes.schema import Recipe
from keras_pneumonia.scope.window import boxes_in_window
from keras_pneumonia.store.folder import KERAS, checksum
from keras_pneumonia.support.console import say

_SAMPLE, _SAMPLE_FOR_AGES = 96, 1024
_CHESTS_AT_LEAST = 2 / 3
_CHILDREN_AT_LEAST = 0.8
_STRAYS, _MARGIN = 0.005, 1.25


def with_chest_check(
    prepare_at: Callable[[int], Prepared], recipe: Recipe
) -> tuple[Prepared, ChestCheck | None]:
    """The data as networks will see it, and the check if most training images pass it."""
    room_to_crop = 32 * math.ceil(4 / 3 * recipe.image_size / 32)
    check = ChestCheck.shipped(max(finders.LOCATOR_SIZE, room_to_crop))
    pictures = prepare_at(check.picture_size)
    sample, find = pictures.load("train", _SAMPLE_FOR_AGES).image, batched(check.finder)

    def ages_of_chests(images: np.ndarray) -> np.ndarray:
        found = find(images)
        return np.where(found["logits"].argmax(axis=1) == 0, found["age"], np.nan)

    ages = ages_of_chests(sample[:_SAMPLE])
    passing = np.mean(~np.isnan(ages))
    if passing < _CHESTS_AT_LEAST:
        say(f"{passing:.0%} of the images look like frontal chests, so a scope check is learned.")
        return prepare_at(recipe.image_size), None

    def cut_out(batch: Example) -> Example:
        found = check.look(tf.cast(batch["image"], tf.float32), recipe.image_size)
        films = batch | {
            "image": tf.cast(tf.round(tf.clip_by_value(found["film"], 0, 255)), tf.uint8)
        }
        if "boxes" in batch:
            films["boxes"] = tf.clip_by_value(
                boxes_in_window(batch["boxes"], found["window"]), 0, 1
            )
        return films

    version = checksum(finders.shipped_finder() / KERAS)[:8]
    data = pictures.changed(f"crops-{recipe.image_size}px-{version}", cut_out)
    if len(sample) > _SAMPLE:  # judging takes longer than cutting out, so not every film is judged
        ages = np.append(ages, ages_of_chests(sample[_SAMPLE:]))
    # Few adults look younger than this, and the finder tells little apart above it.
    cut = float(finders.finder_card()["age_cut"])
    thin = min(recipe.thin_below_age or 0, cut)
    check = dataclasses.replace(
        check, ages=age_range(ages[~np.isnan(ages)], cut), thin_below_age=thin
    )
    say(
        f"{np.mean(~np.isnan(ages)):.1%} of {len(ages):,} training images are whole frontal "
        f"chests. The model will answer for chests that look {describe_ages(check.ages)}."
    )
    return data, check


def age_range(apparent: np.ndarray, cut: float) -> tuple[float, float]:
    """The ages that a model answers for, from how old its training patients look.

    A few older-looking films do not widen a children's range, or it would let adults in.

    >>> age_range(np.array([2.0] * 90 + [30.0] * 10), cut=10.0)
    (0.0, 10.0)
    >>> age_range(np.linspace(25, 60, 100), cut=10.0)
    (10.0, 150.0)
    """
    young, old = np.quantile(apparent, [_STRAYS, 1 - _STRAYS]).tolist()
    if np.mean(apparent < cut) >= _CHILDREN_AT_LEAST:
        return ANY_AGE[0], round(min(old * _MARGIN, cut), 1)
    return round(min(young / _MARGIN, cut), 1), ANY_AGE[1]


def describe_ages(ages: tuple[float, float]) -> str:
    return (
        f"{ages[0]:g} years or older" if ages[1] == ANY_AGE[1] else f"{ages[1]:g} years or younger"
    )
