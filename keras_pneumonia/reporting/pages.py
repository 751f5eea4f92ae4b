"""Self-contained HTML pages. Every value from a user is escaped."""

import base64
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from keras_pneumonia.evaluation.intervals import Estimate

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "auc": "AUC",
    "mean_auc": "Mean AUC",
    "class_accuracy": "Accuracy over all classes",
    "calibration_error": "Expected calibration error",
    "refused": "Refused as out of scope",
    "uncertain": "Marked uncertain",
    "accuracy_when_ok": "Accuracy when neither uncertain nor refused",
    "accuracy_refusals_as_errors": "Accuracy with each refusal as an error",
}
_NOT_PERCENTAGES = (
    "auc",
    "f1",
    "calibration_error",
    "mean_",
    "ap_",
    "strict_ap_",
    "false_",
    "rsna",
)


def show_value(estimate: Estimate, metric: str = "") -> str:
    value = estimate["value"]
    if value is None:
        return "n/a"
    return f"{value:.3f}" if metric.startswith(_NOT_PERCENTAGES) else f"{value:.1%}"


def show_interval(estimate: Estimate, metric: str = "") -> str:
    low, high = estimate["low"], estimate["high"]
    if low is None or high is None:
        return ""
    if metric.startswith(_NOT_PERCENTAGES):
        return f"{low:.3f} to {high:.3f}"
    return f"{100 * low:.1f} to {100 * high:.1f}"


def show_difference(estimate: Estimate, metric: str) -> str:
    """Signed, with its interval. A difference of shares is in points."""
    scale, form = (1, "+.3f") if metric.startswith(_NOT_PERCENTAGES) else (100, "+.1f")
    parts = estimate["value"], estimate["low"], estimate["high"]
    value, low, high = (format(scale * (part or 0), form) for part in parts)
    return f"{value}{' points' * (scale > 1)} ({low} to {high})"


def _data_url(pixels: np.ndarray) -> str:
    png = cv2.imencode(".png", pixels)[1].tobytes()
    return "data:image/png;base64," + base64.b64encode(png).decode()


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        value=show_value,
        interval=show_interval,
        difference=show_difference,
        data_url=_data_url,
        count="{:,}".format,
    )
    page = environment.get_template(template).render(names=METRIC_NAMES, **values)
    path.write_text(page, encoding="utf-8", errors="backslashreplace")
