"""Measure a model on labelled images, alone or beside another."""

import datetime
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from chest_datasets.examples import Examples
from chest_datasets.pixels import Header
from keras_pneumonia import tasks
from keras_pneumonia.evaluation.paired import compare_paired
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.reporting import notes
from keras_pneumonia.reporting.figures import save_figures
from keras_pneumonia.reporting.report import Look, write_report
from keras_pneumonia.reporting.review import write_review
from keras_pneumonia.runtime.headers import header_objection
from keras_pneumonia.runtime.lite import RAW_SIGNATURE, LiteModel
from keras_pneumonia.store.card import Card
from keras_pneumonia.store.folder import TFLITE, ModelFolder
from keras_pneumonia.store.operating_point import STATUSES
from keras_pneumonia.support.pictures import resized

_ABOUT_THE_CLASSES = ("class_accuracy", "mean_auc")


@dataclass(frozen=True)
class Assessment:
    """The images that a report is measured on."""

    examples: Examples
    first_class: str
    """What the data calls the model's class 0."""
    title: str
    description: str
    notes: list[str]
    prevalence: float | None = None
    unreadable: int = 0
    headers: Sequence[Header] = ()
    synthetic: bool = False

    def score(self, tflite: Path, card: Card) -> Scored:
        """Figures come from the TFLite file, because that is what ``predict`` runs."""
        images = resized(self.examples.image, card.input.size)
        outputs = LiteModel(tflite.read_bytes(), RAW_SIGNATURE).run_all(images)
        status, limits = outputs["status"], card.scope.header_limits.to_json()
        for i, header in enumerate(self.headers):
            if header_objection(header, limits):
                status[i] = STATUSES.index("out_of_scope")
            elif card.scope.has_thin_evidence(header.age):
                status[i] = max(status[i], STATUSES.index("uncertain"))
        return Scored(self.examples, card.classes, self.first_class, outputs)

    def measure(self, card: Card, scored: Scored, model: str) -> dict[str, Any]:
        """``model`` is its name. The data is named by its pictures, since a path may be private."""
        pictures = hashlib.sha256(np.unique(self.examples.hash, axis=0).tobytes()).hexdigest()
        refused = int(scored.with_status("out_of_scope").sum())
        return {
            "model": model,
            "data": f"{self.description}, pictures {pictures[:8]}",
            "date": datetime.date.today().isoformat(),
            "title": self.title,
            "alerts": notes.alerts(scored=len(scored), refused=refused, unreadable=self.unreadable),
            "notes": self.notes,
            **tasks.named(card.task).measure(scored, card, self.prevalence),
        }

    def against(self, other: ModelFolder, card: Card, scored: Scored) -> dict[str, Any]:
        """How the model that gave ``scored`` compares with ``other``, on these images."""
        ours = tasks.named(card.task).main_measures(scored)
        rival = self.score(other.checked(TFLITE), other.card)
        theirs = tasks.named(other.card.task).main_measures(rival)
        if card.classes[1:] != other.card.classes[1:]:
            ours = {name: one for name, one in ours.items() if name not in _ABOUT_THE_CLASSES}
        found = compare_paired(ours, theirs, self.examples.patient)
        return {"model": other.name, "sentence": notes.verdict(found, other.name), **found}

    def write_pages(
        self, report: Path, run_folder: Path, card: Card, scored: Scored, look: Look | None = None
    ) -> Path:
        """Write the report of ``card.metrics`` and the private files; return the review's path."""
        save_figures(run_folder, write_report(report, card, scored, card.metrics, look))
        return write_review(run_folder, scored, tasks.named(card.task), self.synthetic, look)


def can_compare(card: Card, other: Card) -> bool:
    """Two models must be asked the same question: which class, or whether there is disease."""
    both_have_healthy = {tasks.named(one.task).has_healthy for one in (card, other)}
    return both_have_healthy == {True} or (card.task, card.classes) == (other.task, other.classes)
