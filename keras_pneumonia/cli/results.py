"""Print what a command returned, and give its exit status."""

import json
from typing import Any

from keras_pneumonia.cli.running import SOME_INPUTS_FAILED
from keras_pneumonia.support.console import printable
from keras_pneumonia.workflows.outcome import Outcome, Search


def _print(lines: list[str], unreadable: object = None) -> int:
    print("\n".join(map(printable, lines)))
    return SOME_INPUTS_FAILED if unreadable else 0


def show_outcome(outcome: Outcome, as_json: bool = False) -> int:
    from keras_pneumonia.reporting.summary import summary

    if not outcome.metrics:  # of several workers, only the chief has any
        return SOME_INPUTS_FAILED if outcome.unreadable else 0
    lines = [json.dumps(outcome.metrics)] if as_json else summary(outcome.metrics, outcome.files)
    return _print(lines, outcome.unreadable)


def show_audit(results: dict[str, Any], as_json: bool) -> int:
    from keras_pneumonia.workflows.audit import summary

    return _print([json.dumps(results)] if as_json else summary(results), results["unreadable"])


def show_comparison(results: dict[str, Any], as_json: bool) -> int:
    from keras_pneumonia.workflows.comparing.report import summary

    return _print([json.dumps(results)] if as_json else summary(results), results["unreadable"])


def show_search(search: Search) -> int:
    if not (best := search.best):  # a worker
        return 0
    lines = [
        f"Best of {len(search.trials)} trials: validation loss {best['loss']:.4f}, "
        f"{best['parameters']:,.0f} parameters",
        *(f"  {name} = {json.dumps(value)}" for name, value in best["values"].items()),
        search.advice,
        "It was chosen on these validation images, so its loss is optimistic.",
        *(f"Wrote {file}" for file in search.files),
    ]
    return _print(lines, search.unreadable)


def show_export(result: dict[str, Any]) -> int:
    kind, lines = "synthetic images" if result.get("synthetic_images") else "images", []
    for row in [result, *result.get("other_precisions", [])]:
        speed = f", {row['milliseconds']:.2f} ms an image" if "milliseconds" in row else ""
        lines.append(
            f"{result['format']} {row.get('precision', 'float32')}: {row['bytes'] / 1e6:.1f} MB"
            f"{speed}; {row['decisions']:.1%} of decisions agree with Keras on {row['images']:,} "
            f"{kind}; largest score gap {row['largest_score_gap']:.4f}"
            f"{'' if row is result else ' (not kept)'}"
        )
    return _print([*lines, f"Wrote {result['folder']}"])
