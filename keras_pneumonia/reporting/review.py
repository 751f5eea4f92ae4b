"""The files that show single images: ``predictions.csv`` and ``review.html``. Keep them private."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from chest_datasets.pixels import resize
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.reporting.pages import write_page
from keras_pneumonia.reporting.report import Look
from keras_pneumonia.runtime import reading_outputs
from keras_pneumonia.runtime.overlays import TRUE, overlay, with_boxes
from keras_pneumonia.store.operating_point import STATUSES
from keras_pneumonia.support.spreadsheet import csv_rows
from keras_pneumonia.tasks.base import Mistakes, Task

_MISTAKES_SHOWN = 18
_BOXED_SIDE = 320


def write_review(
    folder: Path, scored: Scored, task: Task, synthetic: bool, look: Look | None = None
) -> Path:
    """Write both files, and return the page's path."""
    mark = {"synthetic": True} if synthetic else {}
    rows = [_row(scored, task, i, mark) for i in range(len(scored))]
    with csv_rows(folder / "predictions.csv", list(rows[0])) as write:
        for row in rows:
            write(row.values())

    def section(mistakes: Mistakes) -> dict[str, Any]:
        wrong = sorted(np.flatnonzero(mistakes.counts), key=lambda i: -mistakes.severity[i])
        cases = [
            rows[i] | {"pictures": _pictures(scored, task, i)} for i in wrong[:_MISTAKES_SHOWN]
        ]
        return {"total": int(mistakes.counts.sum()), "images": len(wrong), "cases": cases}

    refused = {"Refused": Mistakes(scored.with_status("out_of_scope"), scored.score)}
    write_page(
        folder / "review.html",
        "review.html",
        task=task,
        sections={title: section(one) for title, one in (task.mistakes(scored) | refused).items()},
        synthetic=synthetic,
        inside=look and look(scored.examples.image[scored.score.argmax()]),
    )
    return folder / "review.html"


def _row(scored: Scored, task: Task, i: int, mark: dict[str, bool]) -> dict[str, Any]:
    """All that is needed to compute every figure again. Boxes are in shares of the picture."""
    examples, classes = scored.examples, scored.classes
    outputs = {name: values[i] for name, values in scored.outputs.items()}
    row = {
        "file": str(examples.file[i]),
        "truth": str(examples.label[i]),
        "status": STATUSES[outputs["status"]],
        "label": classes[outputs["label"]],
        "score": float(outputs["score"]),
        **mark,
        "patient": int(examples.patient[i]),
        "age": None if np.isnan(examples.age[i]) else float(examples.age[i]),
        **{name: str(getattr(examples, name)[i]) for name in ("sex", "view", "site")},
        **{f"p_{c}": p for c, p in zip(classes, outputs["probabilities"].tolist(), strict=True)},
    }
    if task.has_healthy:
        row["diseased"] = bool(scored.diseased[i])
    if "findings" in task.answer_fields:
        row["findings"] = "|".join(classes[k + 1] for k in np.flatnonzero(outputs["findings"]))
        row["unknown"] = str(examples.unknown[i])
    if task.has_boxes:
        found = zip(
            *(outputs[k].tolist() for k in ("box_labels", "box_scores", "boxes")), strict=True
        )
        row["boxes"] = json.dumps(
            [{"label": classes[k], "score": score, "box": box} for k, score, box in found if k]
        )
        row["boxes_shown"] = int(outputs["count"])
        row["true_boxes"] = json.dumps(
            [{"label": label, "box": box.tolist()} for label, box in _true_boxes(scored, i)]
        )
    return row


def _true_boxes(scored: Scored, i: int) -> list[tuple[str, np.ndarray]]:
    pairs = zip(scored.examples.box_label[i].tolist(), scored.examples.boxes[i], strict=True)
    return [(label, box) for label, box in pairs if label]


def _pictures(scored: Scored, task: Task, i: Any) -> list[np.ndarray]:
    """The film beside its heat map, or its true boxes beside the predicted ones."""
    image, outputs = scored.examples.image[i], {k: v[i] for k, v in scored.outputs.items()}
    if not task.has_boxes:
        return [image, overlay(image, outputs["heatmap"])]
    image = resize(image, _BOXED_SIDE)
    found = reading_outputs.boxes(outputs, scored.classes, (_BOXED_SIDE, _BOXED_SIDE))
    return [
        with_boxes(image, _true_boxes(scored, i), TRUE),
        reading_outputs.box_picture(image, found, image.shape[::-1]),
    ]
