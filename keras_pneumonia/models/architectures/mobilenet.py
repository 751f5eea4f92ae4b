"""MobileNetV3-Large, a pretrained baseline."""

from keras_pneumonia.models.backbones import timm_baseline

ENTRY = timm_baseline("mobilenet", "timm/mobilenetv3_large_100.ra_in1k")
