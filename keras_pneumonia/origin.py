"""``train --from``: an existing model as the start of a new one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.evaluation.unseen import seen_hashes
from keras_pneumonia.models import answer, registry
from keras_pneumonia.models.network import CLASS_MAPS, TRUNK
from keras_pneumonia.runtime.folder import KERAS, ModelFolder

_ABOUT_THE_OLD_DATA = ("teachers", "header_limits", "refuse_reason", "credits", "task", "precision")

Start = Callable[[keras.Model], None]


@dataclass(frozen=True)
class Origin:
    folder: ModelFolder

    def recipe_changes(self) -> dict[str, Any]:
        """The same networks, for a usual number of epochs at half the usual rate."""
        config = self.folder.card["config"]
        usual = registry.lookup(config["model"]).recipe
        changes = {key: value for key, value in config.items() if key not in _ABOUT_THE_OLD_DATA}
        return changes | {
            "epochs": usual.epochs,
            "learning_rate": usual.learning_rate / 2,
            "scope": config["scope"] | {"epochs": usual.scope.epochs, "precision": "auto"},
        }

    @cached_property
    def seen(self) -> np.ndarray:
        return seen_hashes(self.folder)

    @cached_property
    def _networks(self) -> tuple[list[keras.Model], keras.Model]:
        return answer.unwrap(answer.load(self.folder.checked(KERAS)))[:2]

    def member_start(self, index: int, classes: list[str]) -> Start:
        """The output layer is kept only if the diseases are the same."""
        members = self._networks[0]
        member, is_same = members[index % len(members)], classes[1:] == self.folder.classes[1:]
        is_detector = self.folder.card["task"] == "detection"

        def start(network: keras.Model) -> None:
            _copy(member, network, TRUNK, whole=is_same or not is_detector)
            if is_same and not is_detector:
                _copy(member, network, CLASS_MAPS)

        return start

    def scope_start(self, network: keras.Model) -> None:
        """A new output layer, since the new images may be what the old one refused."""
        _copy(self._networks[1], network, TRUNK)


def _copy(source: keras.Model, network: keras.Model, name: str, whole: bool = True) -> None:
    """An SVR head's own weights come last, and are left behind."""
    variables, arrays = network.get_layer(name).weights, source.get_layer(name).get_weights()
    fits = [v.shape == array.shape for v, array in zip(variables, arrays, strict=False)]
    if len(arrays) < len(variables) or (whole and not all(fits)):
        raise InputError("--from keeps the model's layers; leave its options, head and size alone")
    for variable, array, is_fitting in zip(variables, arrays, fits, strict=False):
        if is_fitting:
            variable.assign(array)
