"""A look inside a classifier, as the papers give it."""

import keras
import numpy as np

from chest_datasets.pixels import resize, stretch
from keras_pneumonia.models.layers import Enhance, Standardise, StandardiseByData
from keras_pneumonia.models.network import TRUNK
from keras_pneumonia.models.running import network_runner

_MAPS_SHOWN = 8


def look_inside(network: keras.Model, image: np.ndarray) -> dict[str, list[tuple[str, np.ndarray]]]:
    """Rows of captioned pictures: each preprocessing step, and the liveliest feature maps."""
    image = resize(image, network.input_shape[1])
    x, steps = image[None, ..., None].astype(np.float32), [("as read", image)]
    for layer in network.layers:
        if isinstance(layer, Enhance):
            x = layer(x)
            steps.append(
                (layer.step, np.asarray(x)[0, ..., 0].round().clip(0, 255).astype(np.uint8))
            )
    trunk = network.get_layer(TRUNK)
    places = {"Last feature maps": trunk.output}
    if convolutions := [layer for layer in trunk.layers if isinstance(layer, keras.layers.Conv2D)]:
        places = {"First feature maps": convolutions[0].output} | places
    features, rows = keras.Model(trunk.input, places)(_standardiser(network)(x)), {}
    for place in places:
        maps = np.asarray(features[place])[0]
        liveliest = np.argsort(-maps.std(axis=(0, 1)))[:_MAPS_SHOWN]
        rows[place] = [(f"channel {i}", stretch(maps[..., i])) for i in liveliest]
    return {"Preprocessing": steps} | rows


def pooled(network: keras.Model) -> keras.Model:
    """The network as far as the average of its feature map. A detector's is its widest one."""
    trunk = network.get_layer(TRUNK)
    outputs = keras.tree.flatten([layer.output for layer in reversed(trunk.layers)])
    if trunk.output.ndim != 4:
        widest = max((x for x in outputs if x.ndim == 4), key=lambda x: x.shape[3])
        trunk = keras.Model(trunk.input, widest)
    maps = trunk(_standardiser(network).output)
    return keras.Model(network.input, keras.layers.GlobalAveragePooling2D(dtype="float32")(maps))


def pooled_features(network: keras.Model, images: np.ndarray) -> np.ndarray:
    return network_runner(pooled(network))(images)


def _standardiser(network: keras.Model) -> keras.layers.Layer:
    """By its class, since some stored models gave it another name."""
    return next(one for one in network.layers if isinstance(one, Standardise | StandardiseByData))
