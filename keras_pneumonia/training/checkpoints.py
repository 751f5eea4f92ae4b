"""The state of a fit after its last whole epoch, in one file that is replaced atomically."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import keras
import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.training.strategies import Cluster

History = list[dict[str, float]]
State = Mapping[str, Sequence[keras.Variable]]


@dataclass
class Progress:
    history: History = field(default_factory=list)
    best_weights: list[np.ndarray] = field(default_factory=list)


def state_of(network: keras.Model) -> dict[str, list[keras.Variable]]:
    """All that the next training step depends on."""
    weights = {id(weight) for weight in network.weights}
    return {
        "state": [*network.weights, *network.optimizer.variables],
        "random": [variable for variable in network.variables if id(variable) not in weights],
    }


def save(path: Path, state: State, progress: Progress, cluster: Cluster) -> None:
    # Every worker reads the variables: for some of them that is a collective operation.
    arrays = {f"{kind}{i}": v.numpy() for kind, some in state.items() for i, v in enumerate(some)}
    arrays |= {f"best{i}": weights for i, weights in enumerate(progress.best_weights)}
    if cluster.is_chief:
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, history=json.dumps(progress.history), **arrays)
        partial.replace(path)


def restore(path: Path, state: State, cluster: Cluster) -> Progress:
    content = cluster.from_chief(path.read_bytes() if cluster.is_chief and path.exists() else b"")
    if not content:
        return Progress()
    try:
        with np.load(io.BytesIO(content)) as saved:
            for kind, variables in state.items():
                for i, variable in enumerate(variables):
                    variable.assign(saved[f"{kind}{i}"])
            count = sum(name.startswith("best") for name in saved.files)
            best = [saved[f"best{i}"] for i in range(count)]
            return Progress(json.loads(str(saved["history"])), best)
    except Exception as error:  # NumPy, zipfile and Keras each have their own types
        raise InputError(f"{path}: cannot resume from it ({error}); delete it") from error
