"""Each option that several commands take, declared once."""

import argparse
from typing import Any

READING = ("column", "where", "label", "allow-missing")
RECIPE = ("recipe", "config", "task", "no-healthy", "epochs", "image-size", "seed")

_SHARED: dict[str, dict[str, Any]] = {
    "data": {
        "action": "append",
        "metavar": "SOURCE",
        "help": "kermany, nih, demo, or a path to a folder, zip or table; repeat it to merge",
    },
    "column": {
        "action": "append",
        "metavar": "ROLE=HEADING",
        "help": "which column of a table is the file, label, patient, split and so on",
    },
    "where": {
        "action": "append",
        "metavar": "HEADING=A,B",
        "help": "keep only the rows of a table that have one of these values",
    },
    "label": {"action": "append", "metavar": "OLD=NEW", "help": "rename a class or a finding"},
    "allow-missing": {
        "action": "store_true",
        "help": "leave out the rows whose image or label is missing, and count them",
    },
    "healthy": {"metavar": "CLASS", "help": "the healthy class, if its name does not say so"},
    "no-healthy": {"action": "store_true", "help": "no class is healthy; name the likeliest"},
    "model": {"metavar": "DIR", "help": "a model folder or its parent; or pediatric or adult"},
    "server": {"metavar": "URL", "help": "ask TensorFlow Serving: http://HOST:PORT/v1/models/NAME"},
    "recipe": {"choices": ("default", "paper"), "help": "paper: as the model's paper trained it"},
    "config": {"metavar": "FILE", "help": "JSON changes to the recipe"},
    "task": {"choices": ("binary", "multiclass", "multilabel"), "help": "default: as labelled"},
    "epochs": {"type": int},
    "image-size": {"type": int, "metavar": "PIXELS"},
    "seed": {"type": int, "help": "default: 0"},
    "resume": {"action": "store_true", "help": "continue an unfinished run with these options"},
    "no-test": {"dest": "test", "action": "store_false", "help": "report on validation data"},
    "sensitivity": {"type": float, "help": "set the threshold to catch this share of disease"},
    "prevalence": {"type": float, "help": "report predictive values at this share of disease"},
    "json": {"action": "store_true", "help": "print the results as JSON"},
    "data-dir": {
        "metavar": "DIR",
        "help": "where prepared data is kept; may be a URL such as gs://... (default: the cache)",
    },
    "run-dir": {
        "metavar": "DIR",
        "help": "where pages with images, per-image results and checkpoints go (default: runs)",
    },
}


def parser_for(command: str, about: str | None, *shared: str) -> argparse.ArgumentParser:
    """Options left out stay unset, so the command's function holds the only defaults.

    A shared option whose name ends in ``!`` is required.
    """
    parser = argparse.ArgumentParser(
        f"keras-pneumonia {command}", description=about, argument_default=argparse.SUPPRESS
    )
    for option in shared:
        name = option.rstrip("!")
        parser.add_argument(f"--{name}", required=name != option, **_SHARED[name])
    return parser


def comma_list(text: str) -> list[str]:
    names = [name.strip().casefold() for name in text.split(",")]
    return [name for name in names if name not in ("", "none")]
