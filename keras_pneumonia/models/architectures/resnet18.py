"""The whole of ResNet-18, a pretrained baseline."""

import keras

from keras_pneumonia.models import resnet
from keras_pneumonia.models.backbones import baseline_recipe
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.recipes.schema import RESNET_18


def build(x: keras.KerasTensor, frozen_stages: int = -1) -> keras.KerasTensor:
    return resnet.stages(x, (2, 2, 2, 2), frozen_stages)[-1]


ENTRY = Entry(build, baseline_recipe("resnet18", RESNET_18), resnet.load_weights)
