"""A comparison as a page and as text."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from keras_pneumonia.reporting.figures import INK, MUTED, as_svg, new_axes, save_figures
from keras_pneumonia.reporting.pages import show_interval, show_value, write_page

Results = dict[str, Any]


def write_report(path: Path, results: Results) -> None:
    models = results["models"]
    plots = as_svg(
        accuracy=lambda: _by_fold(models),
        size=lambda: _against(models, "bytes", 1e-6, "Megabytes"),
        speed=lambda: _against(models, "milliseconds", 1, "Milliseconds an image"),
    )
    save_figures(path.parent, plots)
    write_page(path, "compare.html", results=results, plots=plots, columns=_columns(models))


def _columns(models: Results) -> dict[str, str]:
    titles = {"class_accuracy": "All classes", "accuracy": "Any disease"}
    titles |= {"auc": "AUC", "mean_auc": "Mean AUC"}
    return {key: title for key, title in titles.items() if key in next(iter(models.values()))}


def advice(models: Results, pairs: list[dict[str, Any]]) -> str:
    """A sentence that says what to pick. ``models`` has the most accurate first."""
    best, *others = models
    beaten = {row["second"] for row in pairs if row["first"] == best and row["p_holm"] < 0.05}
    level = [name for name in others if name not in beaten]
    if not level:
        return f"Pick {best}" + (": it is more accurate than every other model." if others else ".")
    fastest = min([best, *level], key=lambda name: models[name]["milliseconds"])
    return (
        f"{best} scored highest, but the data cannot tell it from {', '.join(level)}. "
        f"Pick {fastest}, the fastest of these."
    )


def _by_fold(models: Results) -> Axes:
    axes = new_axes("Accuracy over all classes", "")
    for place, row in enumerate(models.values()):
        accuracy = row["class_accuracy"]
        axes.plot(row["folds"], [-place] * len(row["folds"]), "|", color=MUTED, markersize=10)
        axes.hlines(-place, accuracy["low"], accuracy["high"], color=INK)
        axes.plot(accuracy["value"], -place, "o", color=INK)
    axes.set_yticks(range(0, -len(models), -1), list(models))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return axes


def _against(models: Results, cost: str, unit: float, title: str) -> Axes:
    axes = new_axes(title, "Accuracy over all classes")
    for name, row in models.items():
        point = row[cost] * unit, row["class_accuracy"]["value"]
        axes.plot(*point, "o", color=INK)
        axes.annotate(name, point, (4, 3), textcoords="offset points", fontsize=8)
    axes.margins(0.25, 0.1)
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def summary(results: Results) -> list[str]:
    models, width = results["models"], max(map(len, ["model", *results["models"]]))
    lines = [
        f"{results['folds']} folds of {results['images']:,} images, "
        f"{results['patients']:,} patients",
        results["advice"],
        f"  {'model':<{width}}  {' '.join(t.ljust(23) for t in _columns(models).values())}"
        "     MB      ms",
    ]
    for name, row in models.items():
        cells = [
            f"{show_value(row[key], key)} ({show_interval(row[key], key)})".ljust(23)
            for key in _columns(models)
        ]
        cost = f"{row['bytes'] / 1e6:6.1f} {row['milliseconds']:7.2f}"
        lines.append(f"  {name:<{width}}  {' '.join(cells)} {cost}")
    if test := results["anova"]:
        lines.append(f"One-way ANOVA: F = {test['f']:.2f}, p = {test['p']:.3g}")
    different = [row for row in results["pairs"] if row["p_holm"] < 0.05]
    lines += [
        f"{r['first']} beats {r['second']} (corrected p = {r['p_holm']:.3g})" for r in different
    ]
    if results["pairs"] and not different:
        lines.append("No pair of models differs at a corrected p of 0.05.")
    lines += [*results["notes"], *(f"Wrote {file}" for file in results["files"])]
    return lines
