"""Refit a model's threshold, calibration and scope to a site's labelled images. No training."""

import dataclasses
import sys
from pathlib import Path

from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.console import say
from keras_pneumonia.runs import DEFAULT_RUN_DIR, Outcome, new_run

LEAST_ON_EACH_SIDE = 10
_SCOPE_TO_KEEP = 0.8


def calibrate(
    data: str | Path,
    out: str | Path,
    model: str | Path | None = None,
    *,
    healthy: str | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    run_dir: str | Path = DEFAULT_RUN_DIR,
) -> Outcome:
    """Write the next version in ``out``. A test split is kept out of the fit, for the report."""
    import numpy as np

    from keras_pneumonia.evaluation import notes
    from keras_pneumonia.evaluation.scored import targets_of
    from keras_pneumonia.evaluation.unseen import (
        catalog_for,
        healthy_class,
        read_unseen,
        seen_hashes,
    )
    from keras_pneumonia.exporting.versions import check_destination, destination
    from keras_pneumonia.runtime.folder import KERAS, open_folder

    cli.check_shares(sensitivity=sensitivity, prevalence=prevalence)
    folder = open_folder(model)
    catalog, task = catalog_for(folder, data), folder.card["task"]
    healthy = healthy_class(catalog, folder, healthy)
    check_destination(destination(out))
    unseen = read_unseen(catalog, catalog.cases, folder)
    examples, is_test = unseen.examples, unseen.split == "test"
    usable = ~np.isin(examples.patient, examples.patient[is_test]) & ~unseen.refused_by_header
    site = examples[usable]
    labels = targets_of(site.label, healthy, folder.classes, task != "classification")
    counts = int(np.sum(site.label == healthy)), int(np.sum(site.label != healthy))
    if min(counts) < LEAST_ON_EACH_SIDE:
        raise InputError(
            f"{catalog.source}: has {counts[0]} healthy and {counts[1]} diseased images that are "
            "new to the model, outside the test split and within its DICOM header limits; "
            f"calibrating needs {LEAST_ON_EACH_SIDE} of each, and about 100 in all is better"
        )
    say(f"Found {catalog.description}; calibrating {folder.name} on {len(site):,} images.")

    from keras_pneumonia.exporting.fitting import fit_point, threshold_rule, with_display_threshold
    from keras_pneumonia.exporting.release import Assessment, release
    from keras_pneumonia.models import answer
    from keras_pneumonia.pipeline.outliers import make_outliers
    from keras_pneumonia.training.task import run_in_batches

    original = answer.load(folder.checked(KERAS))
    members, scope, old = answer.unwrap(original)
    point = fit_point(members, scope, site.image, labels, sensitivity)
    kept = ["suppression_iou", "voting"]
    present = (
        labels[:, 1:].any(axis=0)
        if labels.ndim == 2
        else np.isin(range(1, len(folder.classes)), labels)
    )
    has_boxes = task == "detection" and bool(site.boxes.any())
    if not present.all() or (task == "detection" and not has_boxes):
        # Without an example of each disease, the site cannot say how to tell them apart.
        kept += ["subtype_slope", "subtype_intercepts", "finding_thresholds"]
    point = dataclasses.replace(point, **{name: getattr(old, name) for name in kept})
    calibrated = answer.wrap(members, scope, point)
    if has_boxes:
        calibrated = with_display_threshold(calibrated, folder.classes, site, healthy)
    strangers = make_outliers(site.image, 200, seed=0)[0]
    before, after = (
        np.mean(run_in_batches(one, strangers)["reason"] >= 0) for one in (original, calibrated)
    )
    if after < _SCOPE_TO_KEEP * before:
        raise InputError(
            f"{catalog.source}: these images are so unlike the model's own that accepting them "
            f"would let through {1 - after:.0%} of noise, text and turned films; train a new model"
        )
    if is_test.any():
        test, refused = examples[is_test], unseen.refused_by_header[is_test]
        assessment = Assessment(test, healthy, "Test split", unseen.notes, prevalence, refused)
    else:
        remarks = [notes.FITTED_HERE, *unseen.notes]
        assessment = Assessment(site, healthy, "Calibration images", remarks, prevalence)
    synthetic = catalog.synthetic or folder.card["data"]["synthetic"]
    card = folder.card | {
        "threshold_rule": threshold_rule(sensitivity, f"{len(site):,} images of a new site"),
        "calibrated_from": folder.card["sha256"][KERAS],
        "data": folder.card["data"] | {"synthetic": synthetic},
    }
    return release(
        calibrated,
        card,
        check_images=site.image,
        seen=np.concatenate([seen_hashes(folder), site.hash]),
        assessment=assessment,
        out=destination(out),
        run_folder=new_run(run_dir, "calibrate"),
        unreadable=unseen.unreadable,
    )


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("calibrate", __doc__, "data!", "model", "healthy", "run-dir")
    parser.add_argument("--out", required=True, metavar="DIR", help="parent of the new version")
    cli.add_sensitivity(parser)
    cli.add_prevalence(parser)
    return cli.run(parser, lambda **options: cli.show(calibrate(**options)), argv)


if __name__ == "__main__":
    sys.exit(main())
