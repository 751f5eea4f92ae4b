"""The card of a model that has been fitted, but not yet exported or measured."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from chest_datasets.pixels import RESIZE_RULE
from keras_pneumonia.evaluation.boxes import fixed_boxes
from keras_pneumonia.evaluation.class_correlation import class_correlation
from keras_pneumonia.models import chest_check, finder
from keras_pneumonia.models.answer import Networks
from keras_pneumonia.models.feature_maps import pooled_features
from keras_pneumonia.scope.outliers import REASONS
from keras_pneumonia.store.card import Card, Data, HeaderLimits, Input, Scope, Training
from keras_pneumonia.store.folder import KERAS, SHIPPED, open_folder
from keras_pneumonia.store.operating_point import OperatingPoint
from keras_pneumonia.training.lesson import Fitted
from keras_pneumonia.workflows.fitting import threshold_rule
from keras_pneumonia.workflows.job import Job

_IMAGES_FOR_CORRELATION = 1000
_OLDEST_CHILD_BY_HEADER = 17


def describe(
    job: Job,
    networks: Networks,
    point: OperatingPoint,
    members: Sequence[Fitted],
    helpers: Sequence[Fitted],
) -> Card:
    """``helpers`` are the other networks that were trained: teachers and the scope network."""
    recipe, data, catalog = job.recipe, job.data, job.data.builder.catalog
    config = _stored_recipe(job, len(members))
    credits = [catalog.credit, config["weights"] and f"Pretrained weights: {config['weights']}"]
    credits += [*(job.parent.folder.card.credits if job.parent else []), *recipe.credits]
    if recipe.weights in SHIPPED:
        credits += open_folder(recipe.weights).card.credits
    credits += finder.finder_card()["credits"] if networks.chest else []
    seconds = sum(epoch["seconds"] for one in [*members, *helpers] for epoch in one.history)
    return Card(
        task=job.task.name,
        classes=job.classes,
        input=Input(networks.picture_size, RESIZE_RULE),
        scope=_scope(job, networks),
        operating_point=point,
        threshold_rule=threshold_rule(job.sensitivity, "ordinary and harder validation images"),
        data=Data(
            catalog.description,
            data.builder.fingerprint,
            catalog.synthetic,
            data.sizes,
            dict(zip(data.classes, data.class_counts, strict=True)),
            members[0].balanced_counts,
        ),
        config=config,
        seed=job.seed,
        credits=list(dict.fromkeys(filter(None, credits))),
        training=Training(members[0].history, seconds),
        fixed_boxes=_fixed_boxes(job) if job.task.has_boxes else None,
        class_correlation=None if job.task.has_boxes else _correlation(job, networks.members[0]),
        fine_tuned_from=job.parent.folder.card.sha256[KERAS] if job.parent else None,
    )


def _scope(job: Job, networks: Networks) -> Scope:
    taught = [job.recipe.refuse_reason] if job.refuse and networks.scope else []
    limits, chest = HeaderLimits(**job.recipe.header_limits.model_dump()), networks.chest
    if not chest:
        return Scope([*REASONS, *taught], limits)
    if limits.max_age is None and chest.ages[1] < chest_check.ANY_AGE[1]:
        limits = dataclasses.replace(limits, max_age=_OLDEST_CHILD_BY_HEADER)
    return Scope(
        [*chest_check.REASONS, *taught],
        dataclasses.replace(limits, frontal=True),
        chest_check.TOO_OLD,
        list(chest.ages),
        job.recipe.thin_below_age,
    )


def _stored_recipe(job: Job, members: int) -> dict[str, Any]:
    config: dict[str, Any] = job.recipe.model_dump(mode="json") | {"members": members}
    for network in (config, config["scope"], *config["teachers"]):
        if (
            network["weights"] not in (None, *SHIPPED)
            and Path(network["weights"]).expanduser().exists()
        ):
            network["weights"] = "a local checkpoint"  # a path may name a person or a site
    return config


def _fixed_boxes(job: Job) -> list[list[float]]:
    boxes, labels = (job.data.column("train", name) for name in ("boxes", "box_label"))
    found = dict(
        zip(
            job.data.classes[1:], fixed_boxes(boxes, labels, len(job.data.classes) - 1), strict=True
        )
    )
    return [found.get(name, [0.0] * 4) for name in job.classes[1:]]


def _correlation(job: Job, network: keras.Model) -> list[list[float]]:
    images = job.validation.images[:_IMAGES_FOR_CORRELATION]
    members = job.task.membership(job.validation.labels[: len(images)], len(job.data.classes))
    return class_correlation(pooled_features(network, images), members)
