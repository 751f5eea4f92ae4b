"""A finished search as ``best.json`` and a report."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from chest_datasets.errors import InputError
from keras_oracles.files import replace_json
from keras_pneumonia.exporting.timing import cost_of
from keras_pneumonia.models.spaces import Space
from keras_pneumonia.reporting.figures import ACCENT, INK, MUTED, as_svg, new_axes, save_figures
from keras_pneumonia.reporting.pages import write_page
from keras_pneumonia.workflows.tuning.trials import Trials

BEST, REPORT = "best.json", "report.html"

Row = dict[str, Any]


def rows_of(oracle: Any, space: Space, trials: Trials) -> list[Row]:
    """In the order in which they started."""
    rows = []
    for trial in (oracle.trials[i] for i in sorted(oracle.end_order, key=int)):
        row = {name: trial.metrics.get_last_value(name) for name in trial.metrics.metrics}
        row = {name: float(value) for name, value in row.items() if not math.isnan(value)}
        if "objective" not in row:
            state = "over a limit" if "over_limit" in row else "failed"
        else:
            state = "stopped early" if row["epochs"] < trials.job.recipe.epochs else "finished"
        values = {k: v for k, v in trial.hyperparameters.values.items() if "/" not in k}
        facts = {
            "trial": trial.trial_id,
            "number": int(trial.trial_id) + 1,
            "state": state,
            "values": values,
        }
        rows.append(row | facts | {"changes": space(trial.hyperparameters, trials.job.recipe)})
    return rows


def write_results(
    folders: list[Path], rows: list[Row], trials: Trials, oracle: str, timed: int
) -> dict[str, Any]:
    """Returns the best trial. Timing takes seconds, so only the ``timed`` best get a latency."""
    ranked = sorted((row for row in rows if "objective" in row), key=lambda row: row["objective"])
    if not ranked:
        raise InputError(
            f"all {len(rows)} trials were over a limit or diverged; allow more of each"
        )
    for row in ranked[:timed]:
        if "milliseconds" not in row:
            recipe = trials.recipe(row["changes"])
            row["milliseconds"] = cost_of(
                recipe, trials.job.task, trials.job.chest, len(trials.job.data.classes)
            ).milliseconds
    quality = "accuracy" if "accuracy" in ranked[0] else "auc"
    plots = as_svg(
        convergence=lambda: _convergence(rows),
        size=lambda: _against(ranked, "parameters", "Parameters", quality),
    )
    if "milliseconds" in ranked[0]:
        plots |= as_svg(latency=lambda: _against(ranked, "milliseconds", "Milliseconds", quality))
    config = json.loads(trials.recipe(ranked[0]["changes"]).model_dump_json())
    for folder in folders:
        save_figures(folder, plots)
        replace_json(folder / BEST, config, indent=1)
        write_page(
            folder / REPORT,
            "tune.html",
            rows=ranked + [row for row in rows if "objective" not in row],
            job=trials.job,
            goal=trials.goal,
            oracle=oracle,
            plots=plots,
            advice=advice(rows),
        )
    return ranked[0]


def advice(rows: list[Row]) -> str:
    """A sentence that says what to train."""
    best = min((row for row in rows if "objective" in row), key=lambda row: row["objective"])
    if best is rows[0]:
        return f"No later trial beat the first, so train that one: pass --config {BEST} to train."
    first = f", against {rows[0]['loss']:.4f} for the first" if "loss" in rows[0] else ""
    return (
        f"Train trial {best['number']}: pass --config {BEST} to train. "
        f"Its validation loss was {best['loss']:.4f}{first}."
    )


def _convergence(rows: list[Row]) -> Axes:
    axes = new_axes("Trial", "Objective (lower is better)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    scores = np.array([row.get("objective", np.nan) for row in rows])
    numbers, best = np.array([row["number"] for row in rows]), np.fmin.accumulate(scores)
    is_shown = scores <= 2 * np.abs(np.nanmedian(scores))  # a wild trial would flatten the rest
    axes.plot(numbers[is_shown], scores[is_shown], "o", color=MUTED, label="a trial")
    axes.step(numbers, best, where="post", color=INK, label="the best so far")
    return axes


def _against(ranked: list[Row], cost: str, title: str, quality: str) -> Axes:
    axes = new_axes(title, f"Validation {quality.replace('auc', 'AUC')}")
    if cost == "parameters":  # the usual labels of a log axis are mathtext, which is turned off
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_minor_formatter(NullFormatter())
    for row in reversed([row for row in ranked if cost in row]):
        colour = ACCENT if row is ranked[0] else INK if row["state"] == "finished" else MUTED
        axes.plot(row[cost], row[quality], "o", color=colour)
    return axes
