"""ResNet152V2, a pretrained baseline."""

import keras

from keras_pneumonia.models.backbones import application_baseline

ENTRY = application_baseline("resnet152v2", keras.applications.ResNet152V2, "conv1_pad", scale=0.45)
