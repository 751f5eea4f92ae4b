"""MobileNetV3-Large, a pretrained baseline.

It has timm's weights in the layers of Keras Applications. KerasHub's layers are grouped
convolutions, which need XLA wherever they run and have no ONNX form.
"""

import keras

from keras_pneumonia.models import backbones
from keras_pneumonia.models.registry import Entry

_ARCHITECTURE = "mobilenetv3_large_100"


def build(x: keras.KerasTensor) -> keras.KerasTensor:
    backbone = keras.applications.MobileNetV3Large(
        (*x.shape[1:3], 3), include_top=False, weights=None, include_preprocessing=False
    )
    for layer in backbone.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.epsilon = 1e-5  # timm's
    return backbones.attached(backbone, backbone.output, x, _ARCHITECTURE)


def load_weights(trunk: keras.Model, source: str) -> None:
    arrays = backbones.timm_backbone(_ARCHITECTURE, trunk.input_shape[1], source).get_weights()
    for variable, array in zip(backbones.backbone_of(trunk).weights, arrays, strict=True):
        variable.assign(array.reshape(variable.shape))


ENTRY = Entry(
    build, backbones.baseline_recipe("mobilenet", f"timm/{_ARCHITECTURE}.ra_in1k"), load_weights
)
