"""EfficientNet-B7, a pretrained baseline."""

import keras

from keras_pneumonia.models.backbones import application_baseline

ENTRY = application_baseline("efficientnet_b7", keras.applications.EfficientNetB7, "stem_conv_pad")
