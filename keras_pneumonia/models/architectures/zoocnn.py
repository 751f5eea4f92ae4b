"""ZooCNN: the stack that its paper's zeroth-order search found, and the space that it searched."""

from typing import Any

from keras_pneumonia.models.layers import conv_stack
from keras_pneumonia.models.papers import as_published, from_scratch
from keras_pneumonia.models.recipe import Head
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.models.spaces import Changes

_FILTERS = [32, 64, 128, 256, 512]
_DROPOUT = 0.44
# Wider than the paper's ranges, which leave out its own winner.
_FILTER_RANGES = [(16, 64), (32, 128), (64, 256), (16, 512), (32, 512), (32, 512), (32, 512)]
_DEPTHS = [3, 4, 5, 6, 7]


def space(hp: Any) -> Changes:
    depth, filters, kernels = hp.Choice("layers", _DEPTHS), [], []
    for layer, (least, most) in enumerate(_FILTER_RANGES, start=1):
        with hp.conditional_scope("layers", [count for count in _DEPTHS if count >= layer]):
            filters.append(hp.Int(f"filters_{layer}", least, most, step=16))
            kernels.append(hp.Choice(f"kernel_{layer}", [3, 5, 7]))
    return {
        "options": {"filters": filters[:depth], "kernels": kernels[:depth]},
        "head": {
            "hidden": hp.Choice("dense", [32, 64, 128, 256, 512]),
            "dropout": hp.Float("dropout", 0.3, 0.7),
        },
        "learning_rate": hp.Float("learning_rate", 1e-5, 0.1, sampling="log"),
    }


def mask(hp: Any) -> Changes:
    """The first convolution always stays."""
    later = [width for layer, width in enumerate(_FILTERS[1:], 2) if hp.Boolean(f"layer_{layer}")]
    return {
        "options": {"filters": [_FILTERS[0], *later], "kernels": 3},
        "head": {"dropout": _DROPOUT if hp.Boolean("dropout") else 0.0},
    }


ENTRY = Entry(
    conv_stack,
    from_scratch("zoocnn", options={"filters": _FILTERS}, head=Head(hidden=64, dropout=_DROPOUT)),
    paper=as_published(balance="adasyn", epochs=50, patience=30, learning_rate=1.253981e-4),
    space=space,
    mask=mask,
)
