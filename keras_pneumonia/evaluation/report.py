"""The report, which holds no patient image, file name or id; and the review files, which do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chest_datasets import phantom
from chest_datasets.pixels import resize
from keras_pneumonia.console import printable
from keras_pneumonia.evaluation import figures
from keras_pneumonia.evaluation.boxes import IOUS
from keras_pneumonia.evaluation.inside import Look
from keras_pneumonia.evaluation.pages import METRIC_NAMES, show_interval, show_value, write_page
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.operating_point import STATUSES
from keras_pneumonia.runtime.overlays import TRUE, overlay, with_boxes
from keras_pneumonia.spreadsheet import csv_rows

_MISTAKES_SHOWN = 18
_BOXED_SIDE = 320


def write_report(
    path: Path,
    card: dict[str, Any],
    scored: Scored,
    results: dict[str, Any],
    look: Look | None = None,
) -> None:
    inside = look and look(resize(phantom.draw("bacterial", 0).pixels, card["input"]["size"]))
    plots = figures.draw_all(scored, card)
    write_page(path, "report.html", card=card, results=results, plots=plots, inside=inside)


def _pictures(scored: Scored, i: int) -> list[np.ndarray]:
    """The film beside its heat map, or its true boxes beside the predicted ones."""
    examples, outputs, image = scored.examples, scored.outputs, scored.examples.image[i]
    if "heatmap" in outputs:
        return [image, overlay(image, outputs["heatmap"][i])]
    image = resize(image, _BOXED_SIDE)
    true = [pair for pair in zip(examples.box_label[i], examples.boxes[i], strict=True) if pair[0]]
    shown = range(outputs["count"][i])
    labels, scores, boxes = (outputs[name][i] for name in ("box_labels", "box_scores", "boxes"))
    found = [(f"{scored.classes[labels[k]]} {scores[k]:.2f}", boxes[k]) for k in shown]
    return [with_boxes(image, true, TRUE), with_boxes(image, found)]


def write_review(folder: Path, scored: Scored, synthetic: bool, look: Look | None = None) -> Path:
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
        cases = [rows[i] | {"pictures": _pictures(scored, int(i))} for i in ranked]
        return {"total": int(among.sum()), "cases": cases}

    other_disease = scored.positive & (scored.truth > 0) & (scored.label != scored.truth)
    sections = {
        "Missed disease": worst(scored.diseased & ~scored.positive, -scored.score),
        "False alarms": worst(~scored.diseased & scored.positive, scored.score),
        "Wrong disease": worst(other_disease, outputs["probabilities"].max(axis=1)),
        "Refused": worst(scored.with_status("out_of_scope"), scored.score),
    }
    if scored.has_boxes:  # the order that they are stored in is random
        sections = {"Boxed images": worst(scored.is_boxed, 0 * scored.score)} | sections
    page, inside = folder / "review.html", look and look(examples.image[scored.score.argmax()])
    write_page(page, "review.html", sections=sections, synthetic=synthetic, inside=inside)
    return page


def summary(results: dict[str, Any], files: Sequence[Path | str]) -> str:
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
    if boxes := results.get("boxes"):
        lines.append(f"Boxes: {boxes['boxes']:,}, on {boxes['images']:,} of those images")
        lines += [
            f"  {f'{title} at IoU {least}':<44} {show_value(boxes['model'][key], key):>6}  "
            f"{show_interval(boxes['model'][key], key):<15} "
            f"fixed boxes {show_value(boxes['fixed_boxes'][key], key)}"
            for title, kind in (("mAP", "ap"), ("Top box of the true finding hits", "top_box"))
            for least in IOUS
            for key in [f"{kind}_{least}"]
        ]
    lines += ["Ranges are 95% intervals, resampled by patient.", *results["notes"]]
    return "\n".join(map(printable, [*lines, *(f"Wrote {file}" for file in files)]))
