"""Learning rates and early stopping. Each is a function of the history, so a run can resume."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_pneumonia.recipes.schema import NetworkRecipe

_WARM_UP_SHARE = 0.1
_FLAT_EPOCHS_TO_HALVE = 3


def learning_rate(recipe: NetworkRecipe, steps: int) -> Any:
    if recipe.schedule != "cosine":
        return recipe.learning_rate
    warm_up = max(1, round(_WARM_UP_SHARE * steps))
    return keras.optimizers.schedules.CosineDecay(
        0.0, max(1, steps - warm_up), warmup_target=recipe.learning_rate, warmup_steps=warm_up
    )


def after_plateaus(recipe: NetworkRecipe, losses: Sequence[float]) -> float:
    rate, best, flat = recipe.learning_rate, np.inf, 0
    for loss in losses:
        best, flat = (loss, 0) if loss < best else (best, flat + 1)
        if flat == _FLAT_EPOCHS_TO_HALVE:
            rate, flat = rate / 2, 0
    return rate


def is_stale(recipe: NetworkRecipe, losses: Sequence[float]) -> bool:
    return len(losses) - 1 - int(np.argmin(losses)) >= (recipe.patience or np.inf)
