"""EfficientNet-B0, a pretrained baseline."""

from keras_pneumonia.models.backbones import timm_baseline

ENTRY = timm_baseline("efficientnet_b0", "timm/efficientnet_b0.ra_in1k")
