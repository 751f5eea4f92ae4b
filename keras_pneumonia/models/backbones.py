"""Pretrained backbones from KerasHub and Keras Applications, and the baselines made of them."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
from keras import KerasTensor, layers
from safetensors import SafetensorError

from chest_datasets.errors import InputError
from keras_pneumonia.models import pretrained
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.recipes import scopes
from keras_pneumonia.recipes.schema import Head, Recipe
from keras_pneumonia.support.keras_internals import all_layers

BACKBONE = "backbone_"


def timm_backbone(architecture: str, size: int, weights: str | None = None) -> keras.Model:
    """KerasHub reads a timm model from a folder, which needs no network for random weights."""
    import keras_hub  # it takes seconds, and most models do without

    shape = "input_shape" if architecture.startswith("efficientnet") else "image_shape"
    # It prints a line for each layer that it converts.
    with tempfile.TemporaryDirectory() as preset, contextlib.redirect_stdout(None):
        config = {"architecture": architecture, "num_classes": 0, "num_features": 0}
        Path(preset, "config.json").write_text(json.dumps(config))
        if weights:
            # A copy, since a link needs special rights on Windows.
            shutil.copyfile(pretrained.checkpoint_file(weights), Path(preset, pretrained.FILE))
        try:
            return keras_hub.models.Backbone.from_preset(
                preset, load_weights=bool(weights), **{shape: (size, size, 3)}
            )
        except SafetensorError as error:
            raise ValueError(str(error)) from error


def attached(backbone: keras.Model, outputs: Any, x: KerasTensor, architecture: str) -> Any:
    """Its batch norms go on learning. Held fixed, they let a high rate kill the features."""
    cut = keras.Model(backbone.input, outputs, name=BACKBONE + architecture)
    for layer in all_layers(cut):
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.9  # or the statistics of a short run would still be ImageNet's
    return cut(layers.Concatenate()([x, x, x]))


def backbone_of(trunk: keras.Model) -> Any:
    """``None`` if the trunk has none from a library."""
    return next((layer for layer in trunk.layers if layer.name.startswith(BACKBONE)), None)


def _copy_by_name(source: keras.Model, backbone: keras.Model) -> None:
    for layer, original in zip(backbone.layers, source.layers, strict=False):
        if layer.weights:
            is_named = any(other.name == layer.name for other in source.layers)
            layer.set_weights(
                (source.get_layer(layer.name) if is_named else original).get_weights()
            )


def load_timm(trunk: keras.Model, source: str) -> None:
    backbone = backbone_of(trunk)
    architecture = backbone.name.removeprefix(BACKBONE)
    _copy_by_name(timm_backbone(architecture, backbone.input_shape[1], source), backbone)


def baseline_recipe(model: str, weights: str) -> Recipe:
    return Recipe(
        model=model,
        weights=weights,
        head=Head(),
        image_size=160,
        epochs=6,
        learning_rate=1e-4,
        scope=scopes.PRETRAINED,
    )


def timm_baseline(model: str, repository: str) -> Entry:
    architecture = repository.removeprefix("timm/").split(".")[0]

    def build(x: KerasTensor, up_to: str | None = None) -> KerasTensor:
        backbone = timm_backbone(architecture, x.shape[1])
        output = backbone.get_layer(up_to).output if up_to else backbone.output
        return attached(backbone, output, x, architecture)

    return Entry(build, baseline_recipe(model, repository), load_timm)


def application_baseline(
    model: str, application: Callable[..., keras.Model], first_layer: str, scale: float = 1
) -> Entry:
    """Standardised pixels, times ``scale``, go to ``first_layer``: past its own preprocessing."""

    def make(size: int, weights: str | None, up_to: str | None = None) -> keras.Model:
        whole = application(include_top=False, weights=weights, input_shape=(size, size, 3))
        output = whole.get_layer(up_to).output if up_to else whole.output
        return keras.Model(whole.get_layer(first_layer).input, output)

    def build(x: KerasTensor, up_to: str | None = None) -> KerasTensor:
        backbone = make(x.shape[1], None, up_to)
        return attached(backbone, backbone.output, layers.Rescaling(scale)(x), model)

    def load_weights(trunk: keras.Model, source: str) -> None:
        try:
            original = make(trunk.input_shape[1], source)
        except Exception as error:  # a failed download is a bare Exception
            raise InputError(
                f"cannot get the pretrained weights {source!r} ({error}). Pass --weights with "
                f"the .h5 file of {application.__name__} without its top"
            ) from error
        _copy_by_name(original, backbone_of(trunk))

    return Entry(build, baseline_recipe(model, "imagenet"), load_weights)
