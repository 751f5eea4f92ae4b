"""Find leaks, duplicates, conflicting labels and shortcuts in a data set."""

import json as json_module
import sys
from pathlib import Path
from typing import Any

from keras_pneumonia import cli
from keras_pneumonia.console import printable, say
from keras_pneumonia.runs import DEFAULT_RUN_DIR, new_run

_PICTURE_SIZE = 112
_PROBLEMS = {
    "patients_across_splits": "Patients in more than one split",
    "images_across_splits": "Pictures in more than one split",
    "conflicting_labels": "Pictures with conflicting labels",
    "exact_duplicates": "Groups of identical pictures",
    "near_duplicates": "Groups of near duplicates",
}


def audit(data: str | Path, *, run_dir: str | Path = DEFAULT_RUN_DIR) -> dict[str, Any]:
    """The findings, with file names. ``report`` is the path of a page that shows the pictures."""
    from chest_datasets.examples import read_examples
    from chest_datasets.sources import open_source
    from keras_pneumonia.evaluation import findings
    from keras_pneumonia.evaluation.pages import write_page

    catalog = open_source(data)
    say(f"Found {catalog.description}: {len(catalog.cases):,} files.")
    examples, scans, unreadable = read_examples(catalog, catalog.cases, _PICTURE_SIZE)
    groups = findings.find_groups(scans)
    results = {
        "images": len(scans),
        "patients": len(set(examples.patient)),
        "without_patient_id": sum(not scan.case.patient for scan in scans),
        "synthetic": catalog.synthetic,
        "class_balance": findings.class_balance(scans),
        "unreadable": unreadable,
        **{kind: [examples.file[group].tolist() for group in groups[kind]] for kind in _PROBLEMS},
        "shortcuts": findings.find_shortcuts(scans, examples),
        "report": str(new_run(run_dir, "audit") / "audit.html"),
    }
    write_page(
        Path(str(results["report"])),
        "audit.html",
        results=results,
        problems=_PROBLEMS,
        groups=groups,
        scans=scans,
        images=examples.image,
        means={
            name: examples.image[examples.label == name].mean(axis=0).astype("uint8")
            for name in sorted(set(examples.label))
        },
        cut=findings.SHORTCUT_AUC,
    )
    return results


def _summary(results: dict[str, Any]) -> list[str]:
    from keras_pneumonia.evaluation.pages import show_interval, show_value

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


def _command(json: bool = False, **options: Any) -> int:
    results = audit(**options)
    print(json_module.dumps(results) if json else "\n".join(map(printable, _summary(results))))
    return cli.SOME_INPUTS_FAILED if results["unreadable"] else 0


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("audit", __doc__, "data!", "run-dir")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    return cli.run(parser, _command, argv)


if __name__ == "__main__":
    sys.exit(main())
