"""RetinaNet on ResNet-18: one of CXray-EffDet's baselines."""

from keras import KerasTensor

from keras_pneumonia.models import resnet
from keras_pneumonia.models.architectures import efficientdet
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.recipes.detection import Detection


def build(
    x: KerasTensor, findings: int, detection: Detection, frozen_stages: int = 1
) -> KerasTensor:
    from keras_pneumonia.models.detection.retinanet import (
        retinanet,
    )  # keras-cv takes seconds to import

    if x.shape[1] % 32:
        raise ValueError(f"the image_size is {x.shape[1]}; expected a multiple of 32")
    return retinanet(resnet.stages(x, (2, 2, 2, 2), frozen_stages)[2:], findings, detection)


_CHANGES = {"model": "retinanet", "options": {}, "learning_rate": 1e-4}

ENTRY = Entry(build, efficientdet.ENTRY.recipe.model_copy(update=_CHANGES), resnet.load_weights)
