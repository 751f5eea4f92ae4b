"""Fitted networks to a finished model folder: export, check, measure, publish."""

import dataclasses
import functools
from importlib import metadata
from pathlib import Path

import numpy as np

from keras_pneumonia import __version__, tasks
from keras_pneumonia.exporting.exporter import Exporter
from keras_pneumonia.models import answer
from keras_pneumonia.models.feature_maps import look_inside
from keras_pneumonia.store import folder as files
from keras_pneumonia.store.card import Card
from keras_pneumonia.store.versions import Destination, Staging
from keras_pneumonia.support.console import say
from keras_pneumonia.workflows.assessment import Assessment, can_compare
from keras_pneumonia.workflows.outcome import Outcome

_LIBRARIES = ("tensorflow", "keras", "tf2onnx", "ai-edge-litert", "onnxruntime", "numpy")


def release(
    networks: answer.Networks,
    card: Card,
    *,
    check_images: np.ndarray,
    seen: np.ndarray,
    assessment: Assessment,
    parent: files.ModelFolder | None,
    out: Destination,
    run_folder: Path,
    unreadable: dict[str, str],
) -> Outcome:
    """Publish a model as the next version in ``out``. Its card gains what is measured here.

    Args:
        networks: With the card's operating point, these are the model.
        card: From ``describe``, or a parent's with a new operating point.
        check_images: Every export must agree with Keras on these.
        seen: The hashes of the pictures that the model was fitted on.
        assessment: The images for the report.
        parent: The model that this one was made from, to compare it with.
        out: The parent folder of the versions.
        run_folder: Where the files that show patients go.
        unreadable: Passed on to the outcome.
    """
    task, model = tasks.named(card.task), networks.to_answer(card.operating_point)
    look = None if task.has_boxes else functools.partial(look_inside, networks.members[0])
    with Staging(out) as staging:
        path = staging.path
        say("Exporting, and comparing each format with the Keras model.")
        exporter = Exporter(model, card, check_images)
        agreement = {
            "tflite": exporter.tflite(path),
            "savedmodel": exporter.saved_model(path),
            "onnx": exporter.onnx(path),
        }
        answer.save(model, path / files.KERAS)
        np.save(path / files.SEEN, np.unique(seen, axis=0))

        scored = assessment.score(path / files.TFLITE, card)
        # The version's number is not known until the folder is published.
        name = f"{card.config['model']}@{files.checksum(path / files.TFLITE)[:8]}"
        metrics = assessment.measure(card, scored, name)
        if parent and can_compare(card, parent.card):
            unnamed = dataclasses.replace(parent, alias="its parent")
            metrics["against"] = assessment.against(unnamed, card, scored)
        versions = {"keras-pneumonia": __version__} | {n: metadata.version(n) for n in _LIBRARIES}
        card = dataclasses.replace(card, agreement=agreement, metrics=metrics, versions=versions)
        review = assessment.write_pages(path / files.REPORT, run_folder, card, scored, look)
        files.write_card(path, card)
        version = staging.publish()
    report = f"{version}/{files.REPORT}" if isinstance(version, str) else version / files.REPORT
    return Outcome(version, metrics, [version, report, review], unreadable)
