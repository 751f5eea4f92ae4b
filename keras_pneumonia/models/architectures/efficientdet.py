"""CXray-EffDet: EfficientDet D0 to D2, or its neck and heads on a faster backbone."""

import itertools
import re

import keras
from keras import KerasTensor, layers

from keras_pneumonia.models import backbones, resnet
from keras_pneumonia.models.detection.efficientdet import Blocks, bifpn, heads
from keras_pneumonia.models.layers import conv
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.recipes import scopes
from keras_pneumonia.recipes.augmentation import Augmentation, only
from keras_pneumonia.recipes.detection import Detection
from keras_pneumonia.recipes.schema import RESNET_18, Recipe

# 64 x 1.35^scale, as EfficientDet's authors rounded it. Their inputs are 512 + 128 x scale px.
_WIDTHS = {0: 64, 1: 88, 2: 112}


def _efficientnet(x: KerasTensor, scale: int, frozen_stages: int) -> list[KerasTensor]:
    """Without its top convolution. Its stages 3, 5 and 7 end at strides 8, 16 and 32."""
    architecture = f"efficientnet_b{scale}"
    backbone, ends = backbones.timm_backbone(architecture, x.shape[1]), {}
    for layer in backbone.layers:
        if block := re.match(r"block(\d)", layer.name):
            ends[int(block[1])] = layer.output
        layer.trainable = (int(block[1]) if block else 0) > frozen_stages
    return backbones.attached(backbone, [ends[3], ends[5], ends[7]], x, architecture)


def build(
    x: KerasTensor,
    findings: int,
    detection: Detection,
    backbone: str = "swift",
    scale: int = 0,
    frozen_stages: int = 1,
    separable: bool = False,
    cells: int | None = None,
    head_depth: int | None = None,
    context: bool = False,
) -> KerasTensor:
    blocks = Blocks(_WIDTHS[scale], separable)
    if backbone == "efficientnet":
        features = _efficientnet(x, scale, frozen_stages)
    elif backbone == "tiny":  # for trials and tests, with no weights to download
        strides = [conv(width, 3, 2) for width in (16, 32, 48, 64, 64)]
        features = list(itertools.accumulate(strides, lambda x, layer: layer(x), initial=x))[3:]
    elif backbone == "swift":
        # Without batch norm nothing else would bring these features to the scale of 1.
        features = [layers.Rescaling(4)(x) for x in resnet.stages(x, (2, 2, 2), frozen_stages)[2:]]
        features.append(conv(128, 3, 2)(features[-1]))
    else:
        raise ValueError("the backbone is one of swift, efficientnet and tiny")
    pyramid = bifpn(features, len(detection.levels), cells or 3 + scale, blocks)
    depth = head_depth or 3 + scale // 3
    return heads(pyramid, findings, detection, depth, blocks, features[-1] if context else None)


def load_weights(trunk: keras.Model, source: str) -> None:
    (backbones.load_timm if backbones.backbone_of(trunk) else resnet.load_weights)(trunk, source)


ENTRY = Entry(
    build,
    Recipe(
        model="efficientdet",
        options={"cells": 1, "head_depth": 1, "context": True},
        weights=RESNET_18,
        detection=Detection(
            coarsest_level=5,
            anchor_scale=2,
            octaves=2,
            aspect_ratios=[1.0],
            match_iou=0.3,
            box_weight=10,
            image_weight=4,
            place_weight=0.3,
            boxed_share=0.7,
            suppression_iou=0.1,
            voting=True,
        ),
        image_size=192,
        epochs=6,
        batch_size=16,
        learning_rate=2e-4,
        keep="last",
        augmentation=Augmentation(
            stretch=0.12,
            shift=0.06,
            degrees=8,
            sharpness=0.6,
            local_contrast=0.4,
            gamma=0.35,
            contrast=0.25,
            noise=0.02,
        ),
        scope=scopes.PRETRAINED,
    ),
    load_weights,
    paper={
        "options": {
            "backbone": "efficientnet",
            "frozen_stages": -1,
            "separable": True,
            "cells": None,
            "head_depth": None,
            "context": False,
        },
        "weights": "timm/efficientnet_b0.ra_in1k",
        "detection": Detection().model_dump(),
        "image_size": 512,
        "epochs": 25,
        "learning_rate": 1e-3,
        "weight_decay": 0,
        "augmentation": only(field_of_view=(0.8, 1.2), flip=True).model_dump(),
    },
)
