"""The steps of ``train``, from a job to a published model folder."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from chest_datasets.errors import InputError, located
from chest_datasets.files import image_files, map_in_order, read_file
from chest_datasets.images import read_frames
from chest_datasets.pixels import resize
from keras_pneumonia.card import describe
from keras_pneumonia.console import say
from keras_pneumonia.evaluation import notes
from keras_pneumonia.evaluation.inside import class_correlation
from keras_pneumonia.evaluation.unseen import of_other_patients
from keras_pneumonia.exporting.fitting import fit_point, with_display_threshold
from keras_pneumonia.exporting.looking import pooled_features
from keras_pneumonia.exporting.release import Assessment, release
from keras_pneumonia.exporting.versions import Destination, check_destination
from keras_pneumonia.job import Job
from keras_pneumonia.models import answer
from keras_pneumonia.models.network import member_of
from keras_pneumonia.runs import Outcome, resumable_run
from keras_pneumonia.training.diagnosis import diagnosis_task
from keras_pneumonia.training.fit import fit
from keras_pneumonia.training.scope import SCOPE_FILMS, scope_task
from keras_pneumonia.training.strategies import Cluster
from keras_pneumonia.training.task import Fitted

_IMAGES_FOR_CORRELATION = 1000


def run_job(job: Job, out: Destination, run_dir: Path, resume: bool, cluster: Cluster) -> Outcome:
    job = _with_precision(job, cluster.precision())
    recipe, origin = job.recipe, job.origin
    if cluster.is_chief:
        check_destination(out)
    refuse = _read_refusals(job.refuse, recipe.image_size) if job.refuse else None
    job.say_what_was_found()
    if recipe.teachers and job.data.has_findings:
        raise InputError("teachers need one class for each image, and these have several findings")
    identity = job.identity(refuse is not None and hashlib.sha256(refuse.data).hexdigest())
    run = resumable_run(run_dir, f"train-{identity}", resume)
    with run if cluster.is_chief else contextlib.nullcontext(run_dir) as folder:
        say(f"Training {recipe.model} in {recipe.precision}, on {cluster.replicas} device(s).")
        seeds, task = (
            itertools.count(job.seed, 1000),
            diagnosis_task(job.data, job.validation, recipe),
        )

        def fit_as(name: str, how: Any, **options: Any) -> Fitted:
            named = dataclasses.replace(task, name=name)
            return fit(how, named, next(seeds), folder, cluster=cluster, **options)

        teachers = [fit_as(f"teacher_{i}", how) for i, how in enumerate(recipe.teachers, 1)]
        members = [
            fit_as(
                f"network_{i + 1}",
                recipe,
                teachers=teachers,
                start=origin and origin.member_start(i, job.data.classes),
            )
            for i in range(recipe.members)
        ]
        scope = _fit_scope(job, folder, cluster, refuse)
        if not cluster.is_chief:
            return Outcome(out, {}, [], job.unreadable)
        card = describe(job, members, [*teachers, scope])
        if task.balanced_counts:
            card["data"]["after_balancing"] = task.balanced_counts
        return _publish(job, members, scope, card, out, folder.parent)


def publish_ensemble(
    job: Job, members: Sequence[Fitted], out: Destination, folder: Path
) -> Outcome:
    scope = _fit_scope(job, folder, Cluster())
    return _publish(job, members, scope, describe(job, members, [scope]), out, folder.parent)


def _with_precision(job: Job, best: str) -> Job:
    def settled(recipe: Any) -> Any:
        return (
            recipe.model_copy(update={"precision": best}) if recipe.precision == "auto" else recipe
        )

    parts = {
        "scope": settled(job.recipe.scope),
        "teachers": list(map(settled, job.recipe.teachers)),
    }
    return dataclasses.replace(job, recipe=settled(job.recipe).model_copy(update=parts))


def _fit_scope(
    job: Job, folder: Path, cluster: Cluster, refuse: np.ndarray | None = None
) -> Fitted:
    how, films = job.recipe.scope, job.data.load("train", SCOPE_FILMS).image
    task = scope_task(films, refuse, job.validation, how.image_size, job.seed)
    start = job.origin.scope_start if job.origin else None
    return fit(how, task, job.seed, folder, cluster=cluster, start=start)


def _publish(
    job: Job,
    fitted: Sequence[Fitted],
    scope: Fitted,
    card: dict[str, Any],
    out: Destination,
    run_folder: Path,
) -> Outcome:
    """Calibrate on the validation split, export, and report."""
    data, held_out, detection = job.data, job.held_out, job.recipe.detection
    members = [member_of(one.network(), one.recipe, i) for i, one in enumerate(fitted)]
    scope_network = scope.network()
    point = fit_point(members, scope_network, *job.validation.pooled(), job.sensitivity)
    wrap = functools.partial(answer.wrap, members, scope_network)
    if detection:
        merging = detection.model_dump(include={"suppression_iou", "voting"})
        model = wrap(dataclasses.replace(point, **merging))
        model = with_display_threshold(model, data.classes, held_out, data.classes[0])
    else:
        model = wrap(point)
        card["class_correlation"] = _correlation(job, members[0])
    seen = [data.column("train", "hash"), held_out.hash, *([job.origin.seen] if job.origin else [])]
    return release(
        model,
        card,
        check_images=held_out.image,
        seen=np.concatenate(seen),
        assessment=_assessment(job),
        out=out,
        run_folder=run_folder,
        unreadable=job.unreadable,
    )


def _correlation(job: Job, network: keras.Model) -> list[list[float]]:
    images, labels = (
        part[:_IMAGES_FOR_CORRELATION] for part in (job.validation.images, job.validation.labels)
    )
    members = labels if labels.ndim == 2 else np.eye(len(job.data.classes))[labels]
    return class_correlation(pooled_features(network, images), members)


def _assessment(job: Job) -> Assessment:
    healthy, remarks = job.data.classes[0], job.notes
    if job.test and "test" in job.data.sizes:
        examples = job.data.load("test")
        is_new = of_other_patients(examples, job.origin.seen) if job.origin else None
        if is_new is not None and not is_new.all():
            examples = examples[is_new]
            count = np.sum(~is_new)
            remarks = [*remarks, f"Left out: {count:,} test images that the first model had seen."]
        if len(examples):
            return Assessment(examples, healthy, "Test split", remarks, job.prevalence)
    remarks = [notes.FITTED_HERE, *remarks]
    return Assessment(job.held_out, healthy, "Validation split", remarks, job.prevalence)


def _read_refusals(source: str | Path, size: int) -> np.ndarray:
    def read(path: Path) -> list[np.ndarray]:
        with located(str(path)):
            return [resize(frame.pixels, size) for frame in read_frames(read_file(path))]

    return np.stack(list(itertools.chain.from_iterable(map_in_order(read, image_files([source])))))
