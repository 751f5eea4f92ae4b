"""keras-cv's RetinaNet pyramid and heads, on any backbone's strides 8, 16 and 32."""

from collections.abc import Sequence

import keras
from keras import KerasTensor
from keras_cv.models.retinanet import FeaturePyramid, PredictionHead

from keras_pneumonia.models.detection.efficientdet import RARE_AT_FIRST, by_anchor
from keras_pneumonia.recipes.detection import Detection


def retinanet(backbone: Sequence[KerasTensor], findings: int, settings: Detection) -> KerasTensor:
    pyramid = FeaturePyramid()(dict(zip(("P3", "P4", "P5"), backbone, strict=True)))

    def head(columns: int, bias: float) -> list[KerasTensor]:
        start = keras.initializers.Constant(bias)
        layer = PredictionHead(settings.anchors_per_cell * columns, start)
        return [layer(x) for x in pyramid[: len(settings.levels)]]

    return by_anchor(head(4, 0.0), head(findings, RARE_AT_FIRST), settings)
