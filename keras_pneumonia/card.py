"""What ``card.json`` says of a model before it is exported and measured."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from chest_datasets.pixels import RESIZE_RULE
from keras_pneumonia.evaluation.boxes import fixed_boxes
from keras_pneumonia.exporting.fitting import threshold_rule
from keras_pneumonia.job import Job
from keras_pneumonia.pipeline.outliers import REASONS
from keras_pneumonia.training.task import Fitted


def describe(job: Job, members: Sequence[Fitted], others: Sequence[Fitted]) -> dict[str, Any]:
    recipe, data, catalog = job.recipe, job.data, job.data.builder.catalog
    config: dict[str, Any] = recipe.model_dump(mode="json") | {"members": len(members)}
    for network in (config, config["scope"], *config["teachers"]):
        if network["weights"] and Path(network["weights"]).expanduser().exists():
            network["weights"] = "a local checkpoint"  # a path may name a person or a site
    credits = [catalog.credit, config["weights"] and f"Pretrained weights: {config['weights']}"]
    credits += [*(job.origin.folder.card["credits"] if job.origin else []), *recipe.credits]
    task = "multilabel" if data.has_findings else "classification"
    card = {
        "task": "detection" if recipe.detection else task,
        "classes": data.classes,
        "input": {"size": recipe.image_size, "rule": RESIZE_RULE},
        "threshold_rule": threshold_rule(job.sensitivity, "ordinary and harder validation images"),
        "scope": {
            "reasons": [*REASONS, *([recipe.refuse_reason] if job.refuse else [])],
            "header_limits": config["header_limits"],
        },
        "data": {
            "description": catalog.description,
            "fingerprint": data.builder.fingerprint,
            "synthetic": catalog.synthetic,
            "splits": data.sizes,
            "training_images": dict(zip(data.classes, data.class_counts, strict=True)),
        },
        "config": config,
        "seed": job.seed,
        "credits": list(dict.fromkeys(filter(None, credits))),
        "training": {
            "history": members[0].history,
            "seconds": sum(
                epoch["seconds"] for one in [*members, *others] for epoch in one.history
            ),
        },
    }
    if job.origin:
        card["fine_tuned_from"] = job.origin.folder.card["sha256"]["model.keras"]
    if recipe.detection:
        boxes, labels = (data.column("train", name) for name in ("boxes", "box_label"))
        card["fixed_boxes"] = fixed_boxes(boxes, labels, len(data.classes) - 1)
    return card
