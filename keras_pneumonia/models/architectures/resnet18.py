"""The whole of ResNet-18, a pretrained baseline."""

import keras

from keras_pneumonia.models import resnet
from keras_pneumonia.models.backbones import baseline_recipe
from keras_pneumonia.models.registry import Entry


def build(x: keras.KerasTensor, frozen_stages: int = -1) -> keras.KerasTensor:
    return resnet.stages(x, (2, 2, 2, 2), frozen_stages)[-1]


ENTRY = Entry(build, baseline_recipe("resnet18", resnet.WEIGHTS), resnet.load_weights)
