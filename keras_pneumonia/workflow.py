"""The steps of ``train``, from a catalog to a published model folder."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError, UnreadableImage
from chest_datasets.files import image_files, map_in_order, read_file
from chest_datasets.images import read_frames
from chest_datasets.pixels import RESIZE_RULE, resize
from keras_pneumonia.console import say, say_unreadable
from keras_pneumonia.evaluation import notes
from keras_pneumonia.evaluation.scored import label_indices
from keras_pneumonia.exporting.release import Assessment, fit_point, release, threshold_rule
from keras_pneumonia.exporting.versions import check_destination
from keras_pneumonia.models import answer
from keras_pneumonia.models.recipe import NetworkRecipe, Recipe
from keras_pneumonia.pipeline.outliers import REASONS
from keras_pneumonia.pipeline.prepared import Prepared, prepare
from keras_pneumonia.runs import Outcome, training_run
from keras_pneumonia.training import tasks
from keras_pneumonia.training.fit import Fitted, fit
from keras_pneumonia.training.precision import best_policy


@dataclass(frozen=True)
class Job:
    catalog: Catalog
    recipe: Recipe
    out: Path
    run_dir: Path
    seed: int
    healthy: str | None
    refuse: str | Path | None
    sensitivity: float | None
    prevalence: float | None
    resume: bool
    test: bool


def run_job(job: Job) -> Outcome:
    recipe = job.recipe
    if recipe.precision == "auto":
        recipe = recipe.model_copy(update={"precision": best_policy()})
    check_destination(job.out)
    refuse = _read_refusals(job.refuse, recipe.image_size) if job.refuse else None
    data = prepare(job.catalog, recipe.image_size, job.healthy)
    unreadable, remarks = _check_data(job, data)
    held_out, healthy = data.load("validation"), data.classes[0]
    labels = label_indices(held_out.label, healthy, data.classes)
    validation = tasks.Validation.of(held_out.image, labels)

    settings = hashlib.sha256(f"{recipe!r}{job.seed}{data.builder.builder_config.name}".encode())
    settings.update(b"" if refuse is None else refuse.tobytes())
    with training_run(job.run_dir, settings.hexdigest()[:8], job.resume) as checkpoints:
        say(f"Training {recipe.model} in {recipe.precision}.")
        seeds, diagnosis = itertools.count(job.seed, 1000), tasks.diagnosis_task(data, validation)

        def fit_diagnosis(name: str, how: NetworkRecipe, teachers: Sequence[Fitted] = ()) -> Fitted:
            return fit(how, replace(diagnosis, name=name), next(seeds), checkpoints, teachers)

        teachers = [fit_diagnosis(f"teacher_{i}", how) for i, how in enumerate(recipe.teachers, 1)]
        fitted = [
            fit_diagnosis(f"network_{i + 1}", recipe, teachers) for i in range(recipe.members)
        ]
        films = data.load("train", tasks.SCOPE_FILMS).image
        task = tasks.scope_task(films, refuse, validation, recipe.scope.image_size, job.seed)
        scope = fit(recipe.scope, task, job.seed, checkpoints)
        members = [answer.class_maps_of(member.network(), i) for i, member in enumerate(fitted)]
        scope_network = scope.network()
        point = fit_point(members, scope_network, *validation.pooled(), job.sensitivity)

        if job.test and "test" in data.sizes:
            assessment = Assessment(
                data.load("test"), healthy, "Test split", remarks, job.prevalence
            )
        else:
            remarks = [notes.FITTED_HERE, *remarks]
            assessment = Assessment(held_out, healthy, "Validation split", remarks, job.prevalence)
        card = _card(job, recipe, data)
        card["training"] = {
            "history": fitted[0].history,
            "seconds": sum(
                epoch["seconds"] for one in [*teachers, *fitted, scope] for epoch in one.history
            ),
        }
        return release(
            answer.wrap(members, scope_network, point),
            card,
            check_images=held_out.image,
            seen=np.concatenate([data.column("train", "hash"), held_out.hash]),
            assessment=assessment,
            out=job.out,
            run_folder=checkpoints.parent,
            unreadable=unreadable,
        )


def _read_refusals(source: str | Path, size: int) -> np.ndarray:
    def read(path: Path) -> list[np.ndarray]:
        try:
            return [resize(frame.pixels, size) for frame in read_frames(read_file(path))]
        except UnreadableImage as error:
            raise InputError(f"{path}: {error}") from error

    return np.stack(list(itertools.chain.from_iterable(map_in_order(read, image_files([source])))))


def _check_data(job: Job, data: Prepared) -> tuple[dict[str, str], list[str]]:
    """Say what preparation found. Returns the unreadable files, and notes for the report."""
    found = data.builder.info.metadata
    unreadable = {
        file: cause for file, split, cause in found["unreadable"] if job.test or split != "test"
    }
    remarks = notes.about_data(
        synthetic=job.catalog.synthetic,
        without_patient_id=found["without_patient_id"],
        left_out={**found["left_out"], "could not be read": len(unreadable)},
    )
    sizes = ", ".join(f"{count:,} {split}" for split, count in data.sizes.items())
    say(f"Classes: {', '.join(data.classes)}. Split by patient: {sizes}.")
    say_unreadable(unreadable)
    for remark in remarks:
        say(remark)
    return unreadable, remarks


def _card(job: Job, recipe: Recipe, data: Prepared) -> dict[str, Any]:
    config = recipe.model_dump(mode="json")
    credits = [job.catalog.credit] if job.catalog.credit else []
    for network in (config, config["scope"], *config["teachers"]):
        if network["weights"] and Path(network["weights"]).expanduser().exists():
            network["weights"] = "a local checkpoint"  # a path may name a person or a site
    if config["weights"]:
        credits.append(f"Pretrained weights: {config['weights']}")
    return {
        "task": "classification",
        "classes": data.classes,
        "input": {"size": recipe.image_size, "rule": RESIZE_RULE},
        "threshold_rule": threshold_rule(job.sensitivity, "ordinary and harder validation images"),
        "scope": {
            "reasons": [*REASONS, *([recipe.refuse_reason] if job.refuse else [])],
            "header_limits": config["header_limits"],
        },
        "data": {
            "description": job.catalog.description,
            "fingerprint": data.builder.fingerprint,
            "synthetic": job.catalog.synthetic,
            "splits": data.sizes,
            "training_images": dict(zip(data.classes, data.class_counts, strict=True)),
        },
        "config": config,
        "seed": job.seed,
        "credits": credits + recipe.credits,
    }
