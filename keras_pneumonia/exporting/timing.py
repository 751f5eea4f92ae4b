"""What a recipe would cost on a tablet, before it is trained."""

from dataclasses import dataclass

import numpy as np

from keras_pneumonia.exporting.tflite import Converter
from keras_pneumonia.models import answer, chest_check
from keras_pneumonia.models.chest_check import ChestCheck
from keras_pneumonia.models.network import build_network, member_of
from keras_pneumonia.recipes.schema import Recipe
from keras_pneumonia.runtime.lite import latency
from keras_pneumonia.scope.outliers import REASONS
from keras_pneumonia.store.operating_point import OperatingPoint
from keras_pneumonia.tasks.base import Task


@dataclass(frozen=True)
class Cost:
    parameters: int
    bytes: int
    milliseconds: float


def cost_of(
    recipe: Recipe, task: Task, chest: ChestCheck | None, class_count: int, support: int = 0
) -> Cost:
    """Of the whole TFLite file in float32: ``train`` ships that if nothing smaller agrees."""
    network = build_network(recipe, class_count, support=support)
    scope = None if chest else build_network(recipe.scope, 1 + len(REASONS), answer.SCOPE)
    random = np.random.default_rng(0)
    for weight in network.weights:
        if not weight.numpy().any():  # the converter would fold away what zeros multiply
            weight.assign(random.uniform(0, 0.01, weight.shape))
    zeros = [0.0] * (class_count - task.has_healthy)
    margins = [0.0] * len(chest_check.REASONS if chest else REASONS)
    point = OperatingPoint(1, 0, 1, zeros, 0.5, [0, 0], margins, zeros)
    model = answer.Networks(
        task.decision(), [member_of(network, recipe, 0, range(class_count - 1))], scope, chest
    ).to_answer(point)
    pixels = random.integers(0, 256, (1, *model.input_shape[1:3]), np.uint8)
    content = Converter(model, {}).convert("float32", pixels)
    return Cost(network.count_params(), len(content), latency(content, pixels[0]))
