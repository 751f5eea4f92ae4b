"""The scope check of a model for frontal chests: the shipped finder, and the ages that it takes."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_pneumonia.models import finder as finders
from keras_pneumonia.scope.window import boxes_in_picture, map_in_picture
from keras_pneumonia.support.tensors import register, resample

ANY_AGE = (0.0, 150.0)
REASONS = [
    *finders.REASONS,
    "the patient looks older than those that the model learned from; use a model for adults",
    "the patient looks younger than those that the model learned from; use a model for children",
]
TOO_OLD = len(finders.REASONS)

_FINDER, _VERDICT = "finder", "chest_verdict"
_LOGITS_PER_LOG_YEAR = 10.0
"""So an age within a tenth of a limit is nearly refused, which makes the answer uncertain."""
_NEARLY_REFUSED, _FAR_FROM_REFUSED = -0.5, -100.0
_HEATMAP_CELLS = 32


@register
class ChestVerdict(keras.layers.Layer):
    """The finder's logits and age, to one logit for a chest and one for each of ``REASONS``."""

    def __init__(self, ages: list[float], thin_below_age: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ages, self.thin_below_age = list(ages), thin_below_age

    def call(self, logits: Any, age: Any) -> Any:
        excess, age = logits - logits[:, :1], age[:, None]
        least, greatest = np.log(np.maximum(self.ages, 1e-3)).tolist()
        too_old = _LOGITS_PER_LOG_YEAR * (ops.log(age) - greatest)
        too_young = _LOGITS_PER_LOG_YEAR * (least - ops.log(age))
        is_thin = age < self.thin_below_age
        too_young = ops.where(is_thin, ops.maximum(too_young, _NEARLY_REFUSED), too_young)
        # Only a chest has an age.
        is_no_chest = ops.cast(ops.max(excess, axis=1, keepdims=True) > 0, "float32")
        by_age = ops.concatenate([too_old, too_young], axis=1) + is_no_chest * _FAR_FROM_REFUSED
        return ops.concatenate([excess, by_age], axis=1)


@register
class PlaceInPicture(keras.layers.Layer):
    """Move an answer's boxes and heat maps from the film to the picture that holds it."""

    def call(self, answer: dict[str, Any], window: Any, age: Any) -> dict[str, Any]:
        placed = answer | {"window": window, "age": age}
        for name, value in answer.items():
            if name == "boxes":
                is_real = ops.cast(answer["box_labels"] > 0, "float32")[..., None]
                placed[name] = boxes_in_picture(value, window) * is_real
            elif name.startswith("heatmap"):
                smooth = resample(value, _interpolation(value.shape[1], _HEATMAP_CELLS))
                placed[name] = map_in_picture(smooth, window, _HEATMAP_CELLS)
        return placed


def _interpolation(source: int, target: int) -> np.ndarray:
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    rows = [np.interp(centres, np.arange(source), row) for row in np.eye(source)]
    return np.array(rows, np.float32).T


@dataclass(frozen=True)
class ChestCheck:
    finder: keras.Model
    picture_size: int
    """The model's input. It is larger than the network's, so that a small film keeps its detail."""
    ages: tuple[float, float] = ANY_AGE
    """The least and greatest age, as the finder estimates it, that the model answers for."""
    thin_below_age: float = 0.0
    """A patient who looks younger gets ``uncertain``."""

    @classmethod
    def shipped(cls, picture_size: int) -> "ChestCheck":
        """For any age. The finder takes any size, but a SavedModel can only hold it at one."""
        grey = keras.Input((picture_size, picture_size, 1))
        return cls(
            keras.models.clone_model(finders.load_finder(), grey, lambda same: same), picture_size
        )

    @classmethod
    def inside(cls, model: keras.Model) -> "ChestCheck | None":
        """The check of a whole model, if it has one."""
        layers = {layer.name: layer for layer in model.layers}
        if _VERDICT not in layers:
            return None
        verdict = layers[_VERDICT]
        ages = verdict.ages[0], verdict.ages[1]
        return cls(layers[_FINDER], model.input_shape[1], ages, verdict.thin_below_age)

    def look(self, grey: Any, size: int) -> dict[str, Any]:
        """What the finder gives, with the ``film`` cut out at ``size`` and the ``verdict``."""
        found = finders.find(self.finder, grey)
        verdict = ChestVerdict(list(self.ages), self.thin_below_age, name=_VERDICT)
        return found | {
            "film": finders.Crop(size)(grey, found["window"]),
            "verdict": verdict(found["logits"], found["age"]),
        }
