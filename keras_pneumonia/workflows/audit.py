"""The steps of ``audit``."""

from pathlib import Path
from typing import Any

from chest_datasets.examples import read_examples
from keras_pneumonia.auditing import checks
from keras_pneumonia.reporting.pages import show_interval, show_value, write_page
from keras_pneumonia.store.runs import new_run
from keras_pneumonia.workflows.sources import Data

_PICTURE_SIZE = 112
_PROBLEMS = {
    "patients_across_splits": "Patients in more than one split",
    "images_across_splits": "Pictures in more than one split",
    "conflicting_labels": "Pictures with conflicting labels",
    "exact_duplicates": "Groups of identical pictures",
    "near_duplicates": "Groups of near duplicates",
}


def run(data: Data, run_dir: str | Path) -> dict[str, Any]:
    catalog = data.open()
    examples, scans, unreadable = read_examples(catalog, catalog.cases, _PICTURE_SIZE)
    groups, page = checks.find_groups(scans), new_run(run_dir, "audit") / "audit.html"
    results = {
        "images": len(scans),
        "patients": len(set(examples.patient)),
        "boxes": sum(len(scan.case.boxes) for scan in scans),
        "without_patient_id": sum(not scan.case.patient for scan in scans),
        "synthetic": catalog.synthetic,
        "class_balance": checks.class_balance(scans),
        "left_out": {reason: count for reason, count in catalog.left_out.items() if count},
        "unreadable": unreadable,
        **{kind: [examples.file[group].tolist() for group in groups[kind]] for kind in _PROBLEMS},
        "shortcuts": checks.find_shortcuts(scans, examples),
        "report": str(page),
    }
    write_page(
        page,
        "audit.html",
        results=results,
        problems=_PROBLEMS,
        groups=groups,
        scans=scans,
        images=examples.image,
        means=checks.mean_pictures(examples),
        examples_to_show=checks.examples_to_show,
        cut=checks.SHORTCUT_AUC,
    )
    return results


def summary(results: dict[str, Any]) -> list[str]:
    kind = "synthetic images" if results["synthetic"] else "images"
    lines = [f"{results['images']:,} {kind} of {results['patients']:,} patients"]
    for split, counts in results["class_balance"].items():
        lines.append(f"  {split}: " + ", ".join(f"{n:,} {name}" for name, n in counts.items()))
    lines.append(f"Images without a patient id: {results['without_patient_id']:,}")
    lines += [f"{title}: {len(results[kind]):,}" for kind, title in _PROBLEMS.items()]
    lines += [f"Unreadable: {file}: {cause}" for file, cause in results["unreadable"].items()]
    lines += [
        f"Shortcut: {row['clue']} alone tells {row['class']} from the rest, AUC "
        f"{show_value(row['auc'], 'auc')} ({show_interval(row['auc'], 'auc')})"
        for row in results["shortcuts"]
        if row["shortcut"]
    ] or ["No shortcut found." if results["shortcuts"] else "Too few patients to test shortcuts."]
    return [*lines, f"Wrote {results['report']}"]
