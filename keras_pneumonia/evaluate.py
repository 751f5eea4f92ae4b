"""Measure a model on labelled images, and write the report."""

import sys
from pathlib import Path

from chest_datasets.catalog import SPLITS
from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.console import say
from keras_pneumonia.runs import DEFAULT_RUN_DIR, Outcome, new_run


def evaluate(
    data: str | Path,
    model: str | Path | None = None,
    *,
    split: str | None = None,
    healthy: str | None = None,
    prevalence: float | None = None,
    run_dir: str | Path = DEFAULT_RUN_DIR,
) -> Outcome:
    """Score the source's test split, or all of it if it has none, with the TFLite file."""
    from keras_pneumonia.evaluation.metrics import measure_model
    from keras_pneumonia.evaluation.report import write_report, write_review
    from keras_pneumonia.evaluation.scored import score_examples
    from keras_pneumonia.evaluation.unseen import catalog_for, healthy_class, read_unseen
    from keras_pneumonia.runtime.folder import REPORT, TFLITE, open_folder

    cli.check_shares(prevalence=prevalence)
    folder = open_folder(model)
    catalog = catalog_for(folder, data)
    healthy = healthy_class(catalog, folder, healthy)
    split = split or ("test" if any(case.split == "test" for case in catalog.cases) else "all")
    cases = [case for case in catalog.cases if split in ("all", case.split)]
    if not cases:
        raise InputError(f"{catalog.source}: has no {split} split")
    say(f"Found {catalog.description}; scoring {len(cases):,} files ({split}).")

    unseen = read_unseen(catalog, cases, folder)
    scored = score_examples(
        folder.checked(TFLITE), folder.classes, unseen.examples, healthy, unseen.refused_by_header
    )
    title = "All unseen images" if split == "all" else f"{split.capitalize()} split"
    metrics = {"model": folder.name, "title": title, "notes": unseen.notes}
    metrics |= measure_model(folder.card, scored, prevalence)
    run = new_run(run_dir, "evaluate")
    credits = dict.fromkeys(filter(None, [*folder.card["credits"], catalog.credit]))
    write_report(run / REPORT, folder.card | {"credits": list(credits)}, scored, metrics)
    review = write_review(run, scored, catalog.synthetic)
    return Outcome(folder.path, metrics, [run / REPORT, review], unseen.unreadable)


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("evaluate", __doc__, "data!", "model", "healthy", "run-dir")
    parser.add_argument(
        "--split", choices=(*SPLITS, "all"), help="default: test if the source has one, else all"
    )
    cli.add_prevalence(parser)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    return cli.run(parser, lambda json=False, **options: cli.show(evaluate(**options), json), argv)


if __name__ == "__main__":
    sys.exit(main())
