"""Fitted networks to a finished model folder: export, check, measure, publish."""

import dataclasses
import functools
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import keras
import numpy as np

from chest_datasets.examples import Examples
from keras_pneumonia import __version__
from keras_pneumonia.console import say
from keras_pneumonia.evaluation.metrics import measure_model
from keras_pneumonia.evaluation.report import write_report, write_review
from keras_pneumonia.evaluation.scored import score_examples
from keras_pneumonia.exporting.looking import look_inside
from keras_pneumonia.exporting.verified import Exporter
from keras_pneumonia.exporting.versions import Destination, Staging
from keras_pneumonia.models import answer
from keras_pneumonia.operating_point import STATUSES
from keras_pneumonia.runs import Outcome
from keras_pneumonia.runtime import folder as files

_LIBRARIES = ("tensorflow", "keras", "tf2onnx", "ai-edge-litert", "onnxruntime", "numpy")


@dataclass(frozen=True)
class Assessment:
    """The images that the folder's report is measured on."""

    examples: Examples
    healthy: str
    title: str
    notes: list[str]
    prevalence: float | None
    refused_by_header: np.ndarray | None = None


def release(
    model: keras.Model,
    card: dict[str, Any],
    *,
    check_images: np.ndarray,
    seen: np.ndarray,
    assessment: Assessment,
    out: Destination,
    run_folder: Path,
    unreadable: dict[str, str],
) -> Outcome:
    """Publish ``model`` as the next version in ``out``. ``card`` gains what is measured here."""
    members, _, point = answer.unwrap(model)
    look = None if card["task"] == "detection" else functools.partial(look_inside, members[0])
    card = {"format_version": files.FORMAT_VERSION} | card
    card |= {
        "statuses": STATUSES,
        "threshold": point.threshold,
        "operating_point": dataclasses.asdict(point),
        "versions": {"keras-pneumonia": __version__} | {n: metadata.version(n) for n in _LIBRARIES},
    }
    with Staging(out) as staging:
        path = staging.path
        say("Exporting, and comparing each format with the Keras model.")
        exporter = Exporter(model, card, check_images)
        # A detector's offsets and logits are one tensor, and no one int8 scale suits both.
        precisions = files.PRECISIONS[1:] if card["task"] == "detection" else files.PRECISIONS
        card["agreement"] = {
            "tflite": exporter.tflite(path, precisions),
            "savedmodel": exporter.saved_model(path),
            "onnx": exporter.onnx(path),
        }
        answer.save(model, path / files.KERAS)
        np.save(path / files.SEEN, np.unique(seen, axis=0))

        scored = score_examples(
            path / files.TFLITE,
            card["classes"],
            assessment.examples,
            assessment.healthy,
            assessment.refused_by_header,
        )
        card["metrics"] = {"title": assessment.title, "notes": assessment.notes}
        card["metrics"] |= measure_model(card, scored, assessment.prevalence)
        write_report(path / files.REPORT, card, scored, card["metrics"], look)
        review = write_review(run_folder, scored, card["data"]["synthetic"], look)
        files.write_card(path, card)
        metrics, version = files.open_folder(path).card["metrics"], staging.publish()
    report = f"{version}/{files.REPORT}" if isinstance(version, str) else version / files.REPORT
    return Outcome(version, metrics, [version, report, review], unreadable)
