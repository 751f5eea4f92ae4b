"""The state of a fit after its last whole epoch, in one file that is replaced atomically."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import keras
import numpy as np

from chest_datasets.errors import InputError


@dataclass
class Progress:
    history: list[dict[str, float]] = field(default_factory=list)
    best_weights: list[np.ndarray] = field(default_factory=list)


def _variables(network: keras.Model) -> list[keras.Variable]:
    return [*network.weights, *network.optimizer.variables]


def save(path: Path, network: keras.Model, progress: Progress) -> None:
    arrays = {f"state{i}": variable.numpy() for i, variable in enumerate(_variables(network))}
    arrays |= {f"best{i}": weights for i, weights in enumerate(progress.best_weights)}
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, history=json.dumps(progress.history), **arrays)
    partial.replace(path)


def restore(path: Path, network: keras.Model) -> Progress:
    if not path.exists():
        return Progress()
    try:
        with np.load(path) as saved:
            for i, variable in enumerate(_variables(network)):
                variable.assign(saved[f"state{i}"])
            best = [saved[f"best{i}"] for i in range(len(network.weights))]
            return Progress(json.loads(str(saved["history"])), best)
    except Exception as error:  # NumPy, zipfile and Keras each have their own types
        raise InputError(f"{path}: cannot resume from it ({error}); delete it") from error
