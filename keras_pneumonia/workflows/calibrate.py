"""The steps of ``calibrate``. TensorFlow loads only once the site's images have been accepted."""

import dataclasses
from pathlib import Path

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia import tasks
from keras_pneumonia.reporting import notes
from keras_pneumonia.store.folder import KERAS, TFLITE, ModelFolder, open_folder
from keras_pneumonia.store.runs import new_run
from keras_pneumonia.store.versions import check_destination, destination
from keras_pneumonia.support.console import say
from keras_pneumonia.workflows.outcome import Outcome
from keras_pneumonia.workflows.sources import Data
from keras_pneumonia.workflows.unseen import Unseen, read_unseen

LEAST_IN_EACH_GROUP = 10


def run(
    data: Data,
    out: str | Path,
    model: str | Path | None,
    healthy: str | None,
    sensitivity: float | None,
    prevalence: float | None,
    run_dir: str | Path,
) -> Outcome:
    folder = open_folder(model)
    card, task = folder.card, tasks.named(folder.card.task)
    task.check_options(healthy, sensitivity, prevalence)
    catalog = task.cases_to_judge(data.open(task.healthy_option(healthy)), card.classes)
    first = task.first_class(catalog, card.classes, healthy)
    check_destination(destination(out))
    unseen = read_unseen(catalog, "all", [folder], card.input.size)
    is_test, usable = unseen.split == "test", _usable(unseen, folder, first)
    site = unseen.examples[usable]
    say(f"Calibrating {folder.name} on {len(site):,} images.")

    from keras_pneumonia.models import answer
    from keras_pneumonia.workflows.fitting import refit_point, threshold_rule
    from keras_pneumonia.workflows.release import release

    networks = answer.unwrap(answer.load(folder.checked(KERAS)))[0]
    point = refit_point(networks, card, site, first, sensitivity, catalog.source)
    if is_test.any():
        assessment = unseen.assessment(is_test, first, "Test split", prevalence)
    else:
        assessment = unseen.assessment(usable, first, "Calibration images", prevalence)
        assessment = dataclasses.replace(assessment, notes=[notes.FITTED_HERE, *unseen.notes])
    calibrated = dataclasses.replace(
        card,
        operating_point=point,
        threshold_rule=threshold_rule(sensitivity, f"{len(site):,} images of a new site"),
        calibrated_from=card.sha256[KERAS],
        data=dataclasses.replace(card.data, synthetic=catalog.synthetic or card.data.synthetic),
    )
    return release(
        networks,
        calibrated,
        check_images=site.image,
        seen=np.concatenate([folder.seen(), site.hash]),
        assessment=assessment,
        parent=folder,
        out=destination(out),
        run_folder=new_run(run_dir, "calibrate"),
        unreadable=unseen.unreadable,
    )


def _usable(unseen: Unseen, folder: ModelFolder, first: str) -> np.ndarray:
    """Which images to fit on: not a test patient's, and none that the model must go on refusing."""
    card, examples = folder.card, unseen.examples
    usable = ~np.isin(examples.patient, examples.patient[unseen.split == "test"])
    scored = unseen.assessment(np.ones_like(usable), first, "", None).score(
        folder.checked(TFLITE), card
    )
    reasons = scored.outputs["reason"]
    is_barred = scored.with_status("out_of_scope") & ~np.isin(reasons, card.scope.adjustable)
    barred, usable = reasons[usable & is_barred], usable & ~is_barred
    because = ""
    if len(barred):
        commonest = int(np.bincount(barred + 1).argmax()) - 1
        reason = card.scope.reasons[commonest] if commonest >= 0 else "of their DICOM header"
        because = f"The model refuses {len(barred):,} of the images, mostly because {reason}."
        say(f"{because} Calibrating cannot change that, so they are left out.")
    counts = tasks.named(card.task).calibration_counts(examples[usable], card.classes, first)
    if min(counts.values()) < LEAST_IN_EACH_GROUP or len(barred) > usable.sum():
        found = " and ".join(f"{count} {name}" for name, count in counts.items())
        advice = because and " Pass a --model that suits these patients, or train one."
        raise InputError(
            f"{unseen.catalog.source}: has {found} images that are new to the model, outside the "
            f"test split and not refused; calibrating needs {LEAST_IN_EACH_GROUP} of each and "
            f"most of the images, and about 100 in all is better. {because}{advice}".strip()
        )
    return usable
