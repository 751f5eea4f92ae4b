"""A report's main figures, for a terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_pneumonia.evaluation.boxes import IOUS
from keras_pneumonia.reporting.pages import METRIC_NAMES, show_interval, show_value


def summary(results: dict[str, Any], files: Sequence[Path | str]) -> list[str]:
    lines = list(results["alerts"])
    if "against" in results:
        lines.append(results["against"]["sentence"])
    lines.append(
        f"{results['title']}: {results['images']:,} images, {results['patients']:,} patients"
    )
    lines += [
        f"  {title:<44} {show_value(results[key], key):>6}  {show_interval(results[key], key)}"
        for key, title in METRIC_NAMES.items()
        if key in results
    ]
    if len(asked := results.get("predictive_values", [])) == 1:
        lines += [
            f"  Predictive value of a {answer} at {asked[0]['prevalence']:.1%} prevalence: "
            f"{show_value(asked[0][answer])}  {show_interval(asked[0][answer])}"
            for answer in ("positive", "negative")
        ]
    lines += [
        f"  {name:<28} {row['images']:>5,} images, {row['missed']:,} missed, {row['false']:,} "
        f"false; AUC {show_value(row['auc'], 'auc')}  {show_interval(row['auc'], 'auc')}"
        for name, row in results["per_class"].items()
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
    lines += ["Ranges are 95% intervals that count patients, not images.", *results["notes"]]
    return [*lines, *(f"Wrote {file}" for file in files)]
