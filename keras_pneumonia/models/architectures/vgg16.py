"""VGG16, a pretrained baseline."""

from keras_pneumonia.models.backbones import timm_baseline

ENTRY = timm_baseline("vgg16", "timm/vgg16.tv_in1k")
