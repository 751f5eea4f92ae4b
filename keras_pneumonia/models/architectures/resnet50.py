"""ResNet-50, a pretrained baseline."""

from keras_pneumonia.models.backbones import timm_baseline

ENTRY = timm_baseline("resnet50", "timm/resnet50.tv_in1k")
