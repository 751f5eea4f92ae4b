"""The steps of ``train``, from a request to a published model folder."""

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

from chest_datasets.catalog import Catalog
from keras_pneumonia.evaluation.scored import OTHER
from keras_pneumonia.models.answer import Networks
from keras_pneumonia.models.network import member_of
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.schema import NetworkRecipe
from keras_pneumonia.reporting import notes
from keras_pneumonia.store.card import Card
from keras_pneumonia.store.folder import REPORT, ModelFolder
from keras_pneumonia.store.runs import resumable_run, unfinished
from keras_pneumonia.store.versions import Destination, check_destination, destination
from keras_pneumonia.support.console import say
from keras_pneumonia.training.fit import fit
from keras_pneumonia.training.lesson import Fitted
from keras_pneumonia.training.scope_lesson import SCOPE_FILMS, scope_lesson
from keras_pneumonia.training.strategies import Cluster, cluster_for
from keras_pneumonia.training.tensorboard import curves_to
from keras_pneumonia.training.validation import Validation
from keras_pneumonia.workflows.adult_start import from_adult_if_it_suits
from keras_pneumonia.workflows.assessment import Assessment
from keras_pneumonia.workflows.begun import as_first_released
from keras_pneumonia.workflows.describe import describe
from keras_pneumonia.workflows.fitting import fit_point, score_in_keras
from keras_pneumonia.workflows.job import Job, recipe_on
from keras_pneumonia.workflows.outcome import Outcome
from keras_pneumonia.workflows.parent_model import ParentModel
from keras_pneumonia.workflows.refusals import Refusals, read_refusals
from keras_pneumonia.workflows.release import release


def run(
    catalog: Catalog,
    request: RecipeRequest,
    start_from: ModelFolder | None,
    *,
    out: str | Path | None,
    run_dir: str | Path,
    resume: bool,
    quick: bool,
    strategy: str,
    callbacks: Sequence[keras.callbacks.Callback],
    **options: Any,
) -> Outcome:
    """``options`` are the remaining fields of ``Job``."""
    cluster, parent = cluster_for(strategy), ParentModel(start_from) if start_from else None
    recipe = recipe_on(catalog, request, parent, cluster.precision())
    job = Job(catalog, recipe, parent=parent, **options)
    target = destination(out or Path("saved_models", recipe.model))
    if cluster.is_chief and not quick:
        check_destination(target)
    refusals = read_refusals(job.refuse, recipe.image_size) if job.refuse else None
    job.say_what_was_found()
    refused = refusals is not None and hashlib.sha256(refusals.images.data).hexdigest()

    def is_begun(job: Job) -> bool:
        found = resume and unfinished(run_dir, f"train-{job.identity(refused)}")
        return bool(cluster.from_chief(b"begun" if found else b""))

    begun = filter(is_begun, [job, as_first_released(job, request)])
    job = next(begun, None) or from_adult_if_it_suits(job, request)
    checkpoints = resumable_run(run_dir, f"train-{job.identity(refused)}", resume)
    with checkpoints if cluster.is_chief else contextlib.nullcontext(Path(run_dir)) as folder:
        start = parent.folder.name if parent else job.recipe.weights or "scratch"
        say(f"Training {recipe.model} from {start} in {recipe.precision}, on {cluster}.")
        teachers, members = _fit_diagnosis(job, folder, cluster, callbacks)
        scope = None if quick else _fit_scope(job, folder, cluster, refusals)
        if not cluster.is_chief:
            return Outcome(target, {}, [], job.unreadable)
        networks, card = _calibrated(job, members, scope, teachers)
        if quick:
            return _report_only(job, networks, card, folder.parent)
        return _publish(job, networks, card, refusals, target, folder.parent)


def publish_ensemble(
    job: Job, members: Sequence[Fitted], out: Destination, folder: Path
) -> Outcome:
    networks, card = _calibrated(job, members, _fit_scope(job, folder, Cluster()))
    return _publish(job, networks, card, None, out, folder.parent)


def _fit_diagnosis(
    job: Job, folder: Path, cluster: Cluster, callbacks: Sequence[keras.callbacks.Callback]
) -> tuple[list[Fitted], list[Fitted]]:
    """The teachers, and then the members that imitate them."""
    recipe, parent = job.recipe, job.parent
    seeds, lesson = itertools.count(job.seed, 1000), job.lesson()

    def fit_as(name: str, network: NetworkRecipe, *own: Any, **options: Any) -> Fitted:
        named = dataclasses.replace(lesson, name=name)
        logs = [curves_to(folder.parent / "tensorboard" / name)] if cluster.is_chief else []
        return fit(
            network, named, next(seeds), folder, cluster=cluster, callbacks=[*logs, *own], **options
        )

    teachers = [fit_as(f"teacher_{i}", one) for i, one in enumerate(recipe.teachers, 1)]
    return teachers, [
        fit_as(
            f"network_{i + 1}",
            recipe,
            *callbacks,
            teachers=teachers,
            start=parent and parent.member_start(i, job.task, job.data.classes),
        )
        for i in range(recipe.members)
    ]


def _fit_scope(
    job: Job, folder: Path, cluster: Cluster, refusals: Refusals | None = None
) -> Fitted | None:
    if job.chest and not refusals:
        return None
    recipe, films = job.recipe.scope, job.data.load("train", SCOPE_FILMS).image
    refuse = refusals.images if refusals else None
    lesson = scope_lesson(films, refuse, job.validation, recipe.image_size, job.seed)
    start = job.parent.scope_start() if job.parent else None
    return fit(recipe, lesson, job.seed, folder, cluster=cluster, start=start)


def _calibrated(
    job: Job, fitted: Sequence[Fitted], scope: Fitted | None, teachers: Sequence[Fitted] = ()
) -> tuple[Networks, Card]:
    """Put the networks together, and fit their operating point to the validation split."""
    classes, learned = job.classes, job.data.classes[1:]
    reported = [learned.index(name) for name in classes if name in learned]
    members = [member_of(one.network(), one.recipe, i, reported) for i, one in enumerate(fitted)]
    networks = Networks(job.task.decision(), members, scope.network() if scope else None, job.chest)
    pictures = Validation.of(job.held_out.image, job.targets(job.held_out))
    point = fit_point(networks, job.task, *pictures.pooled(), job.sensitivity)
    if detection := job.recipe.detection:
        merging = detection.model_dump(include={"suppression_iou", "voting"})
        drawn = {job.data.classes[i] for i in np.unique(job.data.column("train", "box_label"))}
        unboxed = [i for i, name in enumerate(classes[1:]) if name not in drawn]
        point = dataclasses.replace(
            point, unboxed=unboxed, ends_with_other=classes[-1] == OTHER, **merging
        )
    answers = functools.partial(
        score_in_keras, networks, examples=job.held_out, classes=classes, first=classes[0]
    )
    point = job.task.refine(point, answers, job.held_out) or point
    return networks, describe(job, networks, point, fitted, [*teachers, *filter(None, [scope])])


def _publish(
    job: Job,
    networks: Networks,
    card: Card,
    refusals: Refusals | None,
    out: Destination,
    run_folder: Path,
) -> Outcome:
    seen = [job.data.column("train", "hash"), job.held_out.hash]
    seen += [job.parent.folder.seen()] if job.parent else []
    seen += [] if job.seen_by_weights is None else [job.seen_by_weights]
    seen += [refusals.hashes] if refusals else []
    return release(
        networks,
        card,
        check_images=job.held_out.image,
        seen=np.concatenate(seen),
        assessment=_assessment(job),
        parent=job.parent.folder if job.parent else None,
        out=out,
        run_folder=run_folder,
        unreadable=job.unreadable,
    )


def _report_only(job: Job, networks: Networks, card: Card, run_folder: Path) -> Outcome:
    assessment = _assessment(job, notes.QUICK)
    point, examples = card.operating_point, assessment.examples
    scored = score_in_keras(networks, point, examples, card.classes, card.classes[0])
    card = dataclasses.replace(card, metrics=assessment.measure(card, scored, job.recipe.model))
    review = assessment.write_pages(run_folder / REPORT, run_folder, card, scored)
    return Outcome(run_folder, card.metrics, [run_folder / REPORT, review], job.unreadable)


def _assessment(job: Job, *remarks: str) -> Assessment:
    if job.test and "test" in job.data.sizes:
        examples, title = job.data.load("test"), "Test split"
    else:
        examples, title, remarks = job.held_out, "Validation split", (*remarks, notes.FITTED_HERE)
    return Assessment(
        examples,
        job.data.classes[0],
        title,
        job.data.builder.catalog.description,
        [*remarks, *job.notes],
        job.prevalence,
        synthetic=job.catalog.synthetic,
    )
