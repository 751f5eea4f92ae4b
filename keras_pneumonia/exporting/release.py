"""Fitted networks to a finished model folder: calibrate, export, check, measure, publish."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import keras
import numpy as np

from chest_datasets.examples import Examples
from keras_pneumonia import __version__
from keras_pneumonia.console import say
from keras_pneumonia.evaluation.calibration import fit_operating_point
from keras_pneumonia.evaluation.metrics import measure
from keras_pneumonia.evaluation.report import write_report, write_review
from keras_pneumonia.evaluation.scored import score_examples
from keras_pneumonia.exporting.verified import Exporter
from keras_pneumonia.exporting.versions import Staging
from keras_pneumonia.models import answer
from keras_pneumonia.operating_point import STATUSES, OperatingPoint
from keras_pneumonia.pipeline.borders import trimmed
from keras_pneumonia.runs import Outcome
from keras_pneumonia.runtime import folder as files
from keras_pneumonia.training.fit import run_in_batches
from keras_pneumonia.training.tasks import resized

_LIBRARIES = ("tensorflow", "keras", "tf2onnx", "ai-edge-litert", "onnxruntime", "numpy")


@dataclass(frozen=True)
class Assessment:
    """The images that the folder's report is measured on."""

    examples: Examples
    healthy: str
    title: str
    notes: list[str]
    prevalence: float | None


def fit_point(
    members: Sequence[keras.Model],
    scope: keras.Model,
    images: np.ndarray,
    labels: np.ndarray,
    sensitivity: float | None,
) -> OperatingPoint:
    images = trimmed(images)
    logits = np.mean([run_in_batches(member, images).mean(axis=(1, 2)) for member in members], 0)
    scope_logits = run_in_batches(scope, resized(images, scope.input_shape[1]))
    return fit_operating_point(logits, scope_logits, labels, sensitivity)


def threshold_rule(sensitivity: float | None, fitted_on: str) -> str:
    aim = f"for a sensitivity of {sensitivity:g}" if sensitivity else "to weigh both errors alike"
    return f"set {aim}, on {fitted_on}"


def release(
    model: keras.Model,
    card: dict[str, Any],
    *,
    check_images: np.ndarray,
    seen: np.ndarray,
    assessment: Assessment,
    out: Path,
    run_folder: Path,
    unreadable: dict[str, str],
) -> Outcome:
    """Publish ``model`` as the next version in ``out``. ``card`` gains what is measured here."""
    point = answer.unwrap(model)[2]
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
        card["agreement"] = {
            "tflite": exporter.tflite(path),
            "savedmodel": exporter.saved_model(path),
            "onnx": exporter.onnx(path),
        }
        answer.save(model, path / files.KERAS)
        np.save(path / files.SEEN, np.unique(seen, axis=0))

        scored = score_examples(
            path / files.TFLITE, card["classes"], assessment.examples, assessment.healthy
        )
        card["metrics"] = {"title": assessment.title, "notes": assessment.notes}
        card["metrics"] |= measure(scored, assessment.prevalence)
        write_report(path / files.REPORT, card, scored, card["metrics"])
        review = write_review(run_folder, scored, card["data"]["synthetic"])
        files.write_card(path, card)
        folder = files.open_folder(staging.publish())
    written = [folder.path, folder.path / files.REPORT, review]
    return Outcome(folder.path, folder.card["metrics"], written, unreadable)
