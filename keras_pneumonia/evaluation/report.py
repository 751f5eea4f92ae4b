"""The report, which holds no image, file name or id; and the review files, which do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_pneumonia.console import printable
from keras_pneumonia.evaluation import figures
from keras_pneumonia.evaluation.pages import METRIC_NAMES, show_interval, show_value, write_page
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.operating_point import STATUSES
from keras_pneumonia.runtime.heatmaps import overlay
from keras_pneumonia.spreadsheet import csv_rows

_MISTAKES_SHOWN = 18


def write_report(path: Path, card: dict[str, Any], scored: Scored, results: dict[str, Any]) -> None:
    plots = figures.draw_all(scored, card["threshold"], card["training"]["history"])
    write_page(path, "report.html", card=card, results=results, plots=plots)


def write_review(folder: Path, scored: Scored, synthetic: bool) -> Path:
    """Write ``predictions.csv`` and ``review.html``, and return the page's path."""
    examples, outputs = scored.examples, scored.outputs
    rows: list[dict[str, Any]] = [
        {
            "file": str(examples.file[i]),
            "truth": str(examples.label[i]),
            "status": STATUSES[outputs["status"][i]],
            "label": scored.classes[scored.label[i]],
            "score": round(float(outputs["score"][i]), 6),
        }
        | ({"synthetic": True} if synthetic else {})
        for i in range(len(examples))
    ]
    with csv_rows(folder / "predictions.csv", list(rows[0])) as write:
        for row in rows:
            write(row.values())

    def worst(among: np.ndarray, confidence: np.ndarray) -> dict[str, Any]:
        ranked = sorted(np.flatnonzero(among), key=lambda i: -confidence[i])[:_MISTAKES_SHOWN]
        pictures = [(examples.image[i], outputs["heatmap"][i]) for i in ranked]
        cases = [
            rows[i] | {"image": image, "heatmap": overlay(image, heat)}
            for i, (image, heat) in zip(ranked, pictures, strict=True)
        ]
        return {"total": int(among.sum()), "cases": cases}

    other_disease = scored.positive & (scored.truth > 0) & (scored.label != scored.truth)
    sections = {
        "Missed disease": worst(scored.diseased & ~scored.positive, -scored.score),
        "False alarms": worst(~scored.diseased & scored.positive, scored.score),
        "Wrong disease": worst(other_disease, outputs["probabilities"].max(axis=1)),
        "Refused": worst(scored.with_status("out_of_scope"), scored.score),
    }
    page = folder / "review.html"
    write_page(page, "review.html", sections=sections, synthetic=synthetic)
    return page


def summary(results: dict[str, Any], files: Sequence[Path]) -> str:
    """The main figures and the files written, for a terminal."""
    lines = [f"{results['title']}: {results['images']:,} images, {results['patients']:,} patients"]
    lines += [
        f"  {title:<44} {show_value(results[key], key):>6}  {show_interval(results[key], key)}"
        for key, title in METRIC_NAMES.items()
        if key in results
    ]
    lines += [
        f"  Predictive value of a {answer} at {row['prevalence']:.1%} prevalence: "
        f"{show_value(row[answer])}  {show_interval(row[answer])}"
        for row in results["predictive_values"]
        for answer in ("positive", "negative")
        if len(results["predictive_values"]) == 1
    ]
    lines += ["Ranges are 95% intervals, resampled by patient.", *results["notes"]]
    return "\n".join(map(printable, [*lines, *(f"Wrote {file}" for file in files)]))
