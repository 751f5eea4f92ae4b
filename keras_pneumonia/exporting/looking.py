"""Take the features and pictures that ``evaluation.inside`` shows out of a network."""

import keras
import numpy as np

from keras_pneumonia.evaluation.inside import Inside
from keras_pneumonia.models.layers import Enhance
from keras_pneumonia.models.network import STANDARDISE, TRUNK
from keras_pneumonia.pipeline.borders import trimmed
from keras_pneumonia.training.task import run_in_batches


def look_inside(network: keras.Model, image: np.ndarray) -> Inside:
    x, steps = image[None, ..., None].astype(np.float32), [("as read", image)]
    for layer in network.layers:
        if isinstance(layer, Enhance):
            x = layer(x)
            steps.append((layer.step, np.asarray(x)[0, ..., 0]))
    trunk = network.get_layer(TRUNK)
    places = {"Last feature maps": trunk.output}
    if convolutions := [layer for layer in trunk.layers if isinstance(layer, keras.layers.Conv2D)]:
        places = {"First feature maps": convolutions[0].output} | places
    maps = keras.Model(trunk.input, places)(network.get_layer(STANDARDISE)(x))
    return Inside(steps, {place: np.asarray(maps[place])[0] for place in places})


def pooled_features(network: keras.Model, images: np.ndarray) -> np.ndarray:
    maps = network.get_layer(TRUNK)(network.get_layer(STANDARDISE).output)
    pooled = keras.layers.GlobalAveragePooling2D(dtype="float32")(maps)
    return run_in_batches(keras.Model(network.input, pooled), trimmed(images))
