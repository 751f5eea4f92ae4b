"""Cross-validate models on the same folds, and test their differences."""

import json as json_module
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from chest_datasets.catalog import tidy
from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.config import Config, read_config, recipe_changes
from keras_pneumonia.console import say
from keras_pneumonia.runs import DEFAULT_RUN_DIR, resumable_run


def compare(
    data: str | Path,
    models: str | Sequence[str | Path],
    *,
    folds: int = 5,
    features: str | None = None,
    out: str | Path | None = None,
    recipe: str = "default",
    config: Config = None,
    task: str | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    seed: int = 0,
    healthy: str | None = None,
    resume: bool = False,
    test: bool = True,
    data_dir: str | Path | None = None,
    run_dir: str | Path = DEFAULT_RUN_DIR,
) -> dict[str, Any]:
    """``models`` are registry names, classical models, or the paths of configs that name a model.

    With ``out``, the best network's fold models are published there as one ensemble.
    """
    from chest_datasets.sources import open_source
    from keras_pneumonia.exporting.versions import check_destination, destination

    cli.check_seed(seed)
    changes, source = recipe_changes(config, task=task, epochs=epochs, image_size=image_size)
    entries = _entries(models)
    if out:
        check_destination(destination(out))
    catalog = open_source(data)
    say(f"Found {catalog.description}: {len(catalog.cases):,} files.")

    from keras_pneumonia.comparing import report, significance
    from keras_pneumonia.comparing.classical import CLASSICAL
    from keras_pneumonia.comparing.folds import CrossValidation, make_folds
    from keras_pneumonia.job import Job, default_model, recipe_on
    from keras_pneumonia.models.registry import overlaid
    from keras_pneumonia.workflow import publish_ensemble

    classical = [name for name, own in entries.items() if own["model"] in CLASSICAL]
    networks = {name: own for name, own in entries.items() if name not in classical}
    extractor = tidy(features or next(iter(networks), default_model(catalog)))
    jobs = {}
    for name, own in (({extractor: {"model": extractor}} if classical else {}) | networks).items():
        how = recipe_on(catalog, tidy(own["model"]), overlaid(changes, own), source, recipe)
        if how.detection or how.teachers or how.members > 1:
            raise InputError(f"{name}: compare takes single classifiers, without teachers")
        jobs[name] = Job(catalog, how, seed, healthy, data_dir, test and bool(out))
    first = next(iter(jobs.values()))
    if first.data.has_findings:
        raise InputError(f"{catalog.source}: has several findings an image; try --task binary")
    if any(job.data.classes != first.data.classes for job in jobs.values()):
        raise InputError("the models have different tasks, so their accuracies do not compare")
    first.say_what_was_found()
    labels, patients = (first.data.column("train", name) for name in ("label", "patient"))
    parts = make_folds(labels, patients, folds, seed)

    identity = first.identity(folds, {name: job.identity() for name, job in jobs.items()})
    with resumable_run(run_dir, f"compare-{identity}", resume) as checkpoints:
        runs = {name: CrossValidation(name, job, parts, checkpoints) for name, job in jobs.items()}
        rows = {name: runs[name].of_network() for name in networks}
        rows |= {name: runs[extractor].of_classical(entries[name]["model"]) for name in classical}
        rows = dict(sorted(rows.items(), key=lambda row: -sum(row[1]["folds"])))
        accuracies = {name: row["folds"] for name, row in rows.items()}
        files = [checkpoints.parent / "report.html", checkpoints.parent / "comparison.json"]
        results = {
            "folds": folds,
            "images": len(labels),
            "patients": len(set(patients.tolist())),
            "models": rows,
            "anova": significance.anova(accuracies),
            "pairs": significance.paired_tests(accuracies),
            "notes": first.notes,
            "unreadable": first.unreadable,
            "files": list(map(str, files)),
        }
        report.write_report(files[0], results)
        files[1].write_text(json_module.dumps(results, indent=1), encoding="utf-8")
        if out:
            best = runs[next((name for name in rows if name in networks), extractor)]
            say(f"Exporting the fold models of {best.name} as one ensemble.")
            outcome = publish_ensemble(best.job, best.fitted, destination(out), checkpoints)
            results |= {"ensemble": str(outcome.model)}
            results["files"] = [*map(str, [*files, *outcome.files])]
    return results


def _entries(models: str | Sequence[str | Path]) -> dict[str, dict[str, Any]]:
    entries = {}
    for item in models.split(",") if isinstance(models, str) else map(str, models):
        if item := item.strip():
            is_config = item.casefold().endswith(".json")
            name = tidy(Path(item).stem if is_config else item)
            own = recipe_changes(read_config(item))[0] if is_config else {"model": name}
            if name in entries or not isinstance(own.get("model"), str):
                raise InputError(
                    f"{item}: is listed twice" if name in entries else f"{item}: names no model"
                )
            entries[name] = own
    if not entries:
        raise InputError("--models is empty; expected names such as swift,zoocnn,svm")
    return entries


def _command(json: bool = False, **options: Any) -> int:
    results = compare(**options)

    from keras_pneumonia.comparing.report import summary

    print(json_module.dumps(results) if json else summary(results))
    return cli.SOME_INPUTS_FAILED if results["unreadable"] else 0


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("compare", __doc__, "data!", "healthy", "data-dir", "run-dir")
    add = parser.add_argument
    add("--models", required=True, metavar="A,B,...", help="networks, classical models or configs")
    add("--folds", type=int, metavar="K", help="default: 5")
    add("--features", metavar="NAME", help="the network for classical models (default: the first)")
    add("--out", metavar="DIR", help="export the best network's fold models here as one ensemble")
    add(
        "--no-test",
        dest="test",
        action="store_false",
        help="report the ensemble on validation data",
    )
    add("--json", action="store_true", help="print the figures as JSON")
    cli.add_recipe_options(parser)
    return cli.run(parser, _command, argv)


if __name__ == "__main__":
    sys.exit(main())
