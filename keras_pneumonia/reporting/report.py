"""The report, which holds no patient image, file name or id."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from chest_datasets import phantom
from keras_pneumonia import tasks
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.reporting import figures
from keras_pneumonia.reporting.pages import write_page
from keras_pneumonia.store.card import Card

Look = Callable[[np.ndarray], dict[str, list[tuple[str, np.ndarray]]]]
"""A picture, to rows of captioned pictures from inside the network."""


def write_report(
    path: Path, card: Card, scored: Scored, results: dict[str, Any], look: Look | None = None
) -> dict[str, str]:
    """Write the page, and return its plots as SVG."""
    task = tasks.named(card.task)
    plots = figures.draw_all(scored, card, task)
    write_page(
        path,
        "report.html",
        card=card,
        task=task,
        results=results,
        plots=plots,
        inside=look and look(phantom.draw("bacterial", 0).pixels),
        weak_findings=weak_findings(results),
        refusals=[reason.partition(";")[0] for reason in card.scope.reasons],
    )
    return plots


def weak_findings(results: dict[str, Any]) -> list[str]:
    """Those that the model mostly misses, or may rank no better than chance."""
    return [
        name
        for name, row in results["per_class"].items()
        if 2 * row["missed"] > row["images"] or (row["auc"]["low"] or 1) <= 0.5
    ]
