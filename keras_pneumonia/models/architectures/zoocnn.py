"""ZooCNN: the stack that its paper's zeroth-order search found, and the space that it searched."""

from typing import Any

from keras_pneumonia.models.layers import conv_stack
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.models.spaces import Changes, one_of, real, whole
from keras_pneumonia.recipes.papers import as_published, from_scratch
from keras_pneumonia.recipes.schema import Head, Recipe

_FILTERS = [32, 64, 128, 256, 512]
_DROPOUT = 0.44
# Wider than the paper's ranges, which leave out its own winner.
_FILTER_RANGES = [(16, 64), (32, 128), (64, 256), (16, 512), (32, 512), (32, 512), (32, 512)]
_DEPTHS = [3, 4, 5, 6, 7]


def space(hp: Any, recipe: Recipe) -> Changes:
    own = recipe.options["filters"]
    depth, filters, kernels = one_of(hp, "layers", _DEPTHS, len(own)), [], []
    for layer, (least, most) in enumerate(_FILTER_RANGES, start=1):
        with hp.conditional_scope("layers", [count for count in _DEPTHS if count >= layer]):
            filters.append(whole(hp, f"filters_{layer}", least, most, own[:layer][-1], step=16))
            kernels.append(one_of(hp, f"kernel_{layer}", [3, 5, 7], 3))
    return {
        "options": {"filters": filters[:depth], "kernels": kernels[:depth]},
        "head": {
            "hidden": one_of(hp, "dense", [32, 64, 128, 256, 512], recipe.head.hidden),
            "dropout": real(hp, "dropout", 0, 0.7, recipe.head.dropout),
        },
        "learning_rate": real(hp, "learning_rate", 1e-5, 0.1, recipe.learning_rate, log=True),
    }


def mask(hp: Any, recipe: Recipe) -> Changes:
    """The first convolution always stays."""
    later = [width for layer, width in enumerate(_FILTERS[1:], 2) if hp.Boolean(f"layer_{layer}")]
    return {
        "options": {"filters": [_FILTERS[0], *later], "kernels": 3},
        "head": {"dropout": _DROPOUT if hp.Boolean("dropout") else 0.0},
    }


ENTRY = Entry(
    conv_stack,
    from_scratch(
        "zoocnn",
        options={"filters": _FILTERS},
        head=Head(hidden=64, dropout=0.06),
        learning_rate=1.7e-3,
        batch_size=16,
    ),
    paper=as_published(
        head={"dropout": _DROPOUT},
        balance="adasyn",
        epochs=50,
        patience=30,
        learning_rate=1.253981e-4,
    ),
    space=space,
    mask=mask,
)
