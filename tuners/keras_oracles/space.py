"""KerasTuner's search space as the unit cube: one coordinate for each entry that can vary."""

from collections.abc import Sequence
from typing import Any

from keras_tuner import HyperParameters
from keras_tuner.engine.hyperparameters import Boolean, Choice, Fixed, Float

Values = dict[str, Any]


class Cube:
    def __init__(self, entries: Sequence[Any]) -> None:
        self._entries = list(entries)
        self._axes = [entry for entry in entries if not isinstance(entry, Fixed)]
        self.dimensions = max(len(self._axes), 1)
        self.levels = {
            axis: 2 if isinstance(entry, Boolean) else len(entry.values)
            for axis, entry in enumerate(self._axes)
            if isinstance(entry, Boolean) or (isinstance(entry, Choice) and not entry.ordered)
        }

    def values(self, point: Sequence[float]) -> Values:
        """Only the entries whose conditions hold get a value."""
        coordinates, chosen = iter(point), HyperParameters()
        for entry in self._entries:
            share = 0.0 if isinstance(entry, Fixed) else min(float(next(coordinates)), 1 - 1e-9)
            if chosen.is_active(entry):
                value = entry.prob_to_value(share)
                # Rounded, a value survives the way to a point and back, and is seen to repeat.
                is_real = isinstance(entry, Float) and entry.step is None
                chosen.values[entry.name] = float(f"{value:.12g}") if is_real else value
        return dict(chosen.values)

    def point(self, values: Values) -> list[float]:
        chosen = HyperParameters()
        chosen.values = values
        return [
            float(entry.value_to_prob(values[entry.name]))
            if entry.name in values and chosen.is_active(entry)
            else 0.5
            for entry in self._axes
        ] or [0.5]
