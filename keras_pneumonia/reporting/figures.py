"""The report's plots, as SVG."""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_curve, roc_curve

from keras_pneumonia.evaluation.boxes import Boxes
from keras_pneumonia.evaluation.intervals import score_bins
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.store.card import Card
from keras_pneumonia.tasks.base import Task

INK, ACCENT, MUTED = "#17628f", "#c8551b", "#98a4ae"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "grid.color": "#edf0f3",
    "legend.frameon": False,
}
_UNIT = (-0.02, 1.02)


def as_svg(**plots: Callable[[], Axes]) -> dict[str, str]:
    with matplotlib.rc_context(_STYLE):
        return {name: _svg(draw()) for name, draw in plots.items()}


def save_figures(folder: Path, plots: Mapping[str, str]) -> None:
    (folder / "figures").mkdir(exist_ok=True)
    for name, svg in plots.items():
        (folder / "figures" / f"{name}.svg").write_text(svg, encoding="utf-8")


def draw_all(scored: Scored, card: Card, task: Task) -> dict[str, str]:
    plots = {
        "calibration": lambda: _calibration(scored.score, task.score_is_about(scored)),
        "referral": lambda: _referral(scored, task.is_right(scored), card.threshold),
    }
    if task.has_healthy and 0 < scored.diseased.mean() < 1:
        plots |= {
            "roc": lambda: _roc(scored),
            "precision_recall": lambda: _precision_recall(scored),
        }
    if history := card.training.history:
        plots["loss"] = lambda: _learning(history, "loss", "Loss")
        plots["auc"] = lambda: _learning(history, "auc", "AUC")
    if task.has_boxes and scored.box_truth.any():
        plots["froc"] = lambda: _froc(scored, card.operating_point.box_threshold)
    return as_svg(**plots)


def new_axes(x: str, y: str, unit_square: bool = False) -> Axes:
    figure = Figure((4.4, 3.4))
    figure.subplots_adjust(0.16, 0.15, 0.97, 0.97)
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    if unit_square:
        axes.set(xlim=_UNIT, ylim=_UNIT)
    return axes


def _svg(axes: Axes) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.legend()
    text = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    axes.figure.figure.savefig(text, format="svg", metadata=blank, bbox_inches="tight")
    return "<svg" + text.getvalue().split("<svg", 1)[1]


def _roc(scored: Scored) -> Axes:
    axes = new_axes("False alarms (1 - specificity)", "Sensitivity", unit_square=True)
    axes.plot([0, 1], [0, 1], ":", color=MUTED, label="chance")
    axes.plot(*roc_curve(scored.diseased, scored.score)[:2], color=INK)
    point = scored.positive[~scored.diseased].mean(), scored.positive[scored.diseased].mean()
    axes.plot(*point, "o", color=ACCENT, label="the model's threshold")
    return axes


def _precision_recall(scored: Scored) -> Axes:
    axes = new_axes("Sensitivity (recall)", "Precision", unit_square=True)
    precision, recall, _ = precision_recall_curve(scored.diseased, scored.score)
    axes.axhline(scored.diseased.mean(), linestyle=":", color=MUTED, label="chance")
    axes.step(recall, precision, where="post", color=INK)
    if scored.positive.any():
        point = scored.positive[scored.diseased].mean(), scored.diseased[scored.positive].mean()
        axes.plot(*point, "o", color=ACCENT, label="the model's threshold")
    return axes


def _calibration(score: np.ndarray, came_true: np.ndarray) -> Axes:
    axes = new_axes("Score", "Share that came true", unit_square=True)
    axes.plot([0, 1], [0, 1], ":", color=MUTED)
    for inside in score_bins(score).T.astype(bool):
        if count := int(inside.sum()):
            test = binomtest(int(came_true[inside].sum()), count)
            x = score[inside].mean()
            axes.vlines(x, *test.proportion_ci(), color=INK, alpha=0.3)
            axes.plot(x, test.statistic, "o", color=INK, markersize=3 + 12 * inside.mean() ** 0.5)
    return axes


def _referral(scored: Scored, right: np.ndarray, threshold: float | None) -> Axes:
    axes = new_axes("Share referred to a person", "Error rate on the rest")
    odds = np.append(scored.score, threshold or 0).clip(1e-7, 1 - 1e-7)
    log_odds = np.log(odds / (1 - odds))
    doubt = np.where(scored.with_status("out_of_scope"), -1, np.abs(log_odds[:-1] - log_odds[-1]))
    wrong = ~right[np.argsort(doubt)]
    left = np.arange(len(wrong), 0, -1)
    referred, error = 1 - left / len(wrong), wrong[::-1].cumsum()[::-1] / left
    axes.plot(referred[referred <= 0.6], error[referred <= 0.6], color=INK)
    if (ok := scored.with_status("ok")).any():
        point = 1 - ok.mean(), 1 - right[ok].mean()
        axes.plot(*point, "o", color=ACCENT, label="uncertain or refused", clip_on=False)
    axes.set_ylim(0, max(1.15 * error[referred <= 0.6].max(), 0.01))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return axes


def _froc(scored: Scored, threshold: float) -> Axes:
    axes = new_axes("False boxes an image", "Share of boxes found")
    scores, hits, false = Boxes.of(scored).curve()
    x, y = false / len(scored), hits / (scored.box_truth > 0).sum()
    axes.plot(x[x <= 4], y[x <= 4], color=INK)
    if shown := int((scores >= threshold).sum()):
        axes.plot(x[shown - 1], y[shown - 1], "o", color=ACCENT, label="the display threshold")
    axes.set_ylim(*_UNIT)
    return axes


def _learning(history: Sequence[dict[str, float]], figure: str, title: str) -> Axes:
    axes = new_axes("Epoch", title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    lines = {
        figure: ("training (augmented)", MUTED),
        f"validation_{figure}": ("validation", INK),
        f"hard_{figure}": ("harder validation", ACCENT),
    }
    for key, (label, colour) in lines.items():
        if key in history[0]:
            values = [epoch[key] for epoch in history]
            axes.plot(range(1, len(history) + 1), values, ".-", color=colour, label=label)
    return axes
