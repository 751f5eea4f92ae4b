"""SqueezeViX-Net's adaptive dropout: SOAE chooses the rates while the network trains."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from chest_datasets.errors import InputError
from keras_oracles.searches.base import Problem
from keras_oracles.searches.wsa import SOAE
from keras_pneumonia.models.layers import AdaptableDropout
from keras_pneumonia.support.keras_internals import all_layers
from keras_pneumonia.training.checkpoints import state_of

PROBE_STEPS = 10
PROBE_IMAGES = 256
_LEAST, _RANGE = 0.1, 0.5
_SURVIVORS = 4


class AdaptiveDropout(keras.callbacks.Callback):
    """After the first epoch and every ``period`` more, it tries rates and keeps the best.

    Dropout is off in validation, so rates are scored by training with them from a snapshot:
    on ``batches``, a data set that is the same each time, and then by ``validation_loss``.
    """

    def __init__(
        self,
        network: keras.Model,
        batches: Any,
        validation_loss: Callable[[], float],
        seed: int = 0,
        evaluations: int = 40,
        period: int = 5,
    ) -> None:
        super().__init__()
        found = [layer for layer in all_layers(network) if isinstance(layer, AdaptableDropout)]
        if not found:
            raise InputError("adaptive_dropout needs a model with such layers, such as squeezevix")
        self.layers = sorted(found, key=lambda layer: layer.name)
        self._batches, self._validation_loss = batches, validation_loss
        self._seed, self._evaluations, self._period = seed, evaluations, period
        start = np.random.default_rng(seed).random((_SURVIVORS, len(found)))
        self.survivors = keras.Variable(start, dtype="float32", trainable=False)

    @property
    def rates(self) -> np.ndarray:
        return np.array([layer.rate.numpy() for layer in self.layers])

    def _set(self, rates: np.ndarray) -> None:
        for layer, rate in zip(self.layers, rates, strict=True):
            layer.rate.assign(rate)

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        if epoch % self._period == 0 and epoch + 1 < self.params["epochs"]:
            self._adapt(self._seed + epoch)
        logs |= {layer.name: float(layer.rate.numpy()) for layer in self.layers}

    def _adapt(self, seed: int) -> None:
        variables = [v for some in state_of(self.model).values() for v in some]
        snapshot = [variable.numpy() for variable in variables]

        def restore() -> None:
            for variable, value in zip(variables, snapshot, strict=True):
                variable.assign(value)

        def probe(rates: np.ndarray) -> float:
            self._set(rates)
            batches = iter(self._batches)
            for _ in range(PROBE_STEPS):
                self.model.train_function(batches)
            loss = self._validation_loss()
            restore()
            return loss

        current = self.rates
        to_beat = probe(current)
        start = [
            ((current - _LEAST) / _RANGE).clip(0, 1).tolist(),
            *self.survivors.numpy().tolist(),
        ]
        search, left = (
            SOAE(Problem(len(current), self._evaluations, seed, start)),
            self._evaluations,
        )
        while left > 0:
            points = search.ask()
            losses = [probe(_LEAST + _RANGE * point) for point in points[:left]]
            search.tell(losses + [np.inf] * (len(points) - len(losses)))
            left -= len(points)
        self.survivors.assign(search.points[np.argsort(search.scores)[:_SURVIVORS]])
        if search.best_score < to_beat:
            self._set(_LEAST + _RANGE * search.best)
