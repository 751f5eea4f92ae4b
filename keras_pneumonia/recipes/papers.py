"""What the papers' classifiers share."""

from typing import Any

from keras_pneumonia.recipes import scopes
from keras_pneumonia.recipes.augmentation import only
from keras_pneumonia.recipes.schema import Recipe


def from_scratch(model: str, **changes: Any) -> Recipe:
    """What suits a small network. ``tools/tune_defaults.py`` found each paper's ``changes``."""
    shared = {"image_size": 96, "epochs": 20, "learning_rate": 1e-3, "scope": scopes.PRETRAINED}
    return Recipe.model_validate({"model": model} | shared | changes)


def as_published(augmentation: dict[str, Any] | None = None, **changes: Any) -> dict[str, Any]:
    """224 px scaled to 0-1, plain Adam and plain cross-entropy, unless the paper says more."""
    return {
        "image_size": 224,
        "preprocess": [],
        "standardise": "none",
        "balance": "none",
        "batch_size": 32,
        "schedule": "constant",
        "weight_decay": 0,
        "label_smoothing": 0,
        "augmentation": only(**augmentation or {}).model_dump(),
    } | changes
