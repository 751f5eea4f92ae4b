"""The steps of ``evaluate``."""

import dataclasses
from pathlib import Path

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia import tasks
from keras_pneumonia.store.folder import REPORT, TFLITE, open_folder
from keras_pneumonia.store.runs import new_run
from keras_pneumonia.workflows.assessment import Assessment, can_compare
from keras_pneumonia.workflows.outcome import Outcome
from keras_pneumonia.workflows.sources import Data
from keras_pneumonia.workflows.unseen import read_unseen


def run(
    data: Data,
    model: str | Path | None,
    against: str | Path | None,
    split: str | None,
    healthy: str | None,
    prevalence: float | None,
    run_dir: str | Path,
) -> Outcome:
    folder, rival = open_folder(model), open_folder(against) if against else None
    card, task = folder.card, tasks.named(folder.card.task)
    task.check_options(healthy, None, prevalence)
    if rival and not can_compare(card, rival.card):
        raise InputError(f"{folder.name} and {rival.name} do not answer the same question")
    catalog = task.cases_to_judge(data.open(task.healthy_option(healthy)), card.classes)
    first = task.first_class(catalog, card.classes, healthy)
    split = split or ("test" if any(case.split == "test" for case in catalog.cases) else "all")
    title = "All unseen images" if split == "all" else f"{split.capitalize()} split"

    def read(size: int) -> tuple[Assessment, dict[str, str]]:
        unseen = read_unseen(catalog, split, [folder, rival] if rival else [folder], size)
        everything = np.ones(len(unseen.examples), bool)
        return unseen.assessment(everything, first, title, prevalence), unseen.unreadable

    assessment, unreadable = read(card.input.size)
    scored = assessment.score(folder.checked(TFLITE), card)
    metrics = assessment.measure(card, scored, folder.name)
    if rival:
        size = rival.card.input.size
        same_images = assessment if size == card.input.size else read(size)[0]
        metrics["against"] = same_images.against(rival, card, scored)
    run_folder = new_run(run_dir, "evaluate")
    credits = list(dict.fromkeys(filter(None, [*card.credits, catalog.credit])))
    shown = dataclasses.replace(card, credits=credits, metrics=metrics)
    review = assessment.write_pages(run_folder / REPORT, run_folder, shown, scored)
    return Outcome(folder.path, metrics, [run_folder / REPORT, review], unreadable)
