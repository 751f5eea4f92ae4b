"""A registry trunk with its head: the network that training fits."""

import keras
from keras import layers

from chest_datasets.errors import InputError
from keras_pneumonia.models import registry
from keras_pneumonia.models.layers import Standardise
from keras_pneumonia.models.pretrained import read_checkpoint
from keras_pneumonia.models.recipe import NetworkRecipe

TRUNK = "trunk"
CLASS_MAPS = "class_maps"
# Under Adam, a gain lets the new head learn this much faster than the pretrained trunk.
_HEAD_GAIN = 8.0


def build_network(recipe: NetworkRecipe, class_count: int, name: str = "network") -> keras.Model:
    """Grey levels to logits, with random weights, in the global precision."""
    build = registry.lookup(recipe.model).build
    shape = (recipe.image_size, recipe.image_size, 1)
    standardised = keras.Input(shape)
    try:
        trunk = keras.Model(standardised, build(standardised, **recipe.options), name=TRUNK)
    except (TypeError, ValueError) as error:
        raise InputError(f"{recipe.model} cannot take {recipe.options}: {error}") from error

    pixels = keras.Input(shape)
    features = layers.Rescaling(_HEAD_GAIN, dtype="float32")(trunk(Standardise()(pixels)))
    # Scoring each position before pooling changes no logit, and leaves the Grad-CAM maps in place.
    maps = layers.Conv2D(
        class_count, 1, use_bias=False, kernel_initializer="zeros", dtype="float32", name=CLASS_MAPS
    )(features)
    return keras.Model(pixels, layers.GlobalAveragePooling2D(dtype="float32")(maps), name=name)


def load_pretrained(network: keras.Model, recipe: NetworkRecipe) -> None:
    trunk = network.get_layer(TRUNK)
    if recipe.weights is None:
        trunk.trainable = True  # freezing random layers would cripple the network
        return
    load_weights = registry.lookup(recipe.model).load_weights
    if load_weights is None:
        raise InputError(f"the model {recipe.model} trains from scratch and takes no --weights")
    checkpoint = read_checkpoint(recipe.weights)
    try:
        load_weights(trunk, checkpoint)
    except (KeyError, ValueError) as error:
        raise InputError(f"{recipe.weights}: does not fit {recipe.model} ({error})") from error
