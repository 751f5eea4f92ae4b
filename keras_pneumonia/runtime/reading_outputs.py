"""A model's outputs for one image, as the fields of an answer."""

from typing import Any

import numpy as np

from keras_pneumonia.runtime.lite import Outputs
from keras_pneumonia.runtime.overlays import overlay, with_boxes
from keras_pneumonia.store.card import Contract
from keras_pneumonia.tasks.base import Task


def diagnosis(outputs: Outputs, contract: Contract, task: Task) -> dict[str, Any]:
    chances = [round(value, 6) for value in outputs["probabilities"].tolist()]
    fields: dict[str, Any] = {
        "label": contract.classes[outputs["label"]],
        "positive": bool(outputs["label"]) if task.has_healthy else None,
        "score": round(float(outputs["score"]), 6),
        "probabilities": dict(zip(contract.classes, chances, strict=True)),
    }
    if "findings" in task.answer_fields:
        strongest_first = sorted(np.flatnonzero(outputs["findings"]) + 1, key=lambda i: -chances[i])
        fields["findings"] = [contract.classes[i] for i in strongest_first]
    return fields


def boxes(
    outputs: Outputs, classes: list[str], size: tuple[int, int], min_score: float | None = None
) -> list[dict[str, Any]]:
    """Those that reach the model's threshold or ``min_score``, in a picture of ``size`` pixels."""
    scores, labels, count = outputs["box_scores"], outputs["box_labels"], int(outputs["count"])
    if min_score is not None:
        count = int(np.sum((scores >= min_score) & (labels > 0)))
    corners = (outputs["boxes"][:count].astype(float) * (2 * size)).round(1).tolist()
    return [
        {"label": classes[label], "score": round(score, 6), "box": box}
        for label, score, box in zip(labels, scores.tolist(), corners, strict=False)
    ]


def box_picture(
    pixels: np.ndarray, found: list[dict[str, Any]], size: tuple[int, int]
) -> np.ndarray:
    """``found`` is what ``boxes`` gives for ``size``. ``pixels`` may be a smaller copy."""
    captioned = [(f"{b['label']} {b['score']:.2f}", np.divide(b["box"], 2 * size)) for b in found]
    return with_boxes(pixels, captioned)


def heat_pictures(pixels: np.ndarray, outputs: Outputs) -> dict[str, np.ndarray]:
    """The heat map, and for an ensemble its deviation too."""
    return {name: overlay(pixels, outputs[name]) for name in outputs if name.startswith("heatmap")}
