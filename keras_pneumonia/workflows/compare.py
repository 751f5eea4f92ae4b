"""The steps of ``compare``."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.resolve import overlaid
from keras_pneumonia.store.runs import resumable_run, unfinished
from keras_pneumonia.store.versions import destination
from keras_pneumonia.support.console import say
from keras_pneumonia.workflows.begun import as_first_released
from keras_pneumonia.workflows.comparing import report, significance
from keras_pneumonia.workflows.comparing.classical import CLASSICAL
from keras_pneumonia.workflows.comparing.folds import CrossValidation, make_folds
from keras_pneumonia.workflows.job import Job, default_model, recipe_on
from keras_pneumonia.workflows.train import publish_ensemble


def run(
    catalog: Catalog,
    entries: Mapping[str, RecipeRequest],
    shared: RecipeRequest,
    *,
    folds: int,
    features: str | None,
    out: str | Path | None,
    resume: bool,
    run_dir: str | Path,
    **options: Any,
) -> dict[str, Any]:
    """Each entry's changes go over the ``shared`` ones. ``options`` are fields of ``Job``."""
    classical = [name for name, own in entries.items() if own.model in CLASSICAL]
    networks = {name: own for name, own in entries.items() if name not in classical}
    extractor = features or next(iter(networks), default_model(catalog))
    needed = ({extractor: RecipeRequest(extractor)} if classical else {}) | networks
    requests = {
        name: dataclasses.replace(
            shared, model=own.model, changes=overlaid(shared.changes, own.changes)
        )
        for name, own in needed.items()
    }
    jobs = {name: _job(catalog, name, request, options) for name, request in requests.items()}
    first = next(iter(jobs.values()))
    if not first.task.one_class_each:
        raise InputError(f"{catalog.source}: has several findings an image; try --task binary")
    if len({(job.task.has_healthy, *job.data.classes) for job in jobs.values()}) > 1:
        raise InputError("the models have different tasks, so their accuracies do not compare")
    first.say_what_was_found()
    labels, patients = (first.data.column("train", name) for name in ("label", "patient"))
    parts = make_folds(labels, patients, folds, first.seed)

    earlier = {name: as_first_released(job, requests[name]) for name, job in jobs.items()}
    if resume and unfinished(run_dir, _run_name(earlier, folds)):
        jobs = earlier
    with resumable_run(run_dir, _run_name(jobs, folds), resume) as checkpoints:
        runs = {name: CrossValidation(name, job, parts, checkpoints) for name, job in jobs.items()}
        rows = {name: runs[name].of_network() for name in networks}
        rows |= {name: runs[extractor].of_classical(str(entries[name].model)) for name in classical}
        rows = dict(sorted(rows.items(), key=lambda row: -sum(row[1]["folds"])))
        accuracies = {name: row["folds"] for name, row in rows.items()}
        pairs = significance.paired_tests(accuracies)
        files = [checkpoints.parent / "report.html", checkpoints.parent / "comparison.json"]
        results = {
            "advice": report.advice(rows, pairs),
            "folds": folds,
            "images": len(labels),
            "patients": len(set(patients.tolist())),
            "models": rows,
            "anova": significance.anova(accuracies),
            "pairs": pairs,
            "notes": first.notes,
            "unreadable": first.unreadable,
            "files": list(map(str, files)),
        }
        report.write_report(files[0], results)
        files[1].write_text(json.dumps(results, indent=1), encoding="utf-8")
        if out:
            best = runs[next((name for name in rows if name in networks), extractor)]
            say(f"Exporting the fold models of {best.name} as one ensemble.")
            outcome = publish_ensemble(best.job, best.fitted, destination(out), checkpoints)
            results |= {"ensemble": str(outcome.model)}
            results["files"] = [*map(str, [*files, *outcome.files])]
    return results


def _run_name(jobs: Mapping[str, Job], folds: int) -> str:
    identities = {name: job.identity() for name, job in jobs.items()}
    return f"compare-{next(iter(jobs.values())).identity(folds, identities)}"


def _job(catalog: Catalog, name: str, request: RecipeRequest, options: dict[str, Any]) -> Job:
    recipe = recipe_on(catalog, request)
    if recipe.detection or recipe.teachers or recipe.members > 1:
        raise InputError(f"{name}: compare takes single classifiers, without teachers")
    return Job(catalog, recipe, **options)
