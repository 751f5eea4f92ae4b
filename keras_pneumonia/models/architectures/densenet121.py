"""DenseNet121, a pretrained baseline."""

from keras_pneumonia.models.backbones import timm_baseline

ENTRY = timm_baseline("densenet121", "timm/densenet121.ra_in1k")
