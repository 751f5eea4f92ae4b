"""``train --from``: an existing model as the start of a new one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import keras
import numpy as np

from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.scan import fingerprint
from keras_pneumonia import tasks
from keras_pneumonia.models import answer
from keras_pneumonia.models.network import CLASS_MAPS, TRUNK
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.store.folder import KERAS, SHIPPED, ModelFolder, open_folder
from keras_pneumonia.tasks.base import Task

Start = Callable[[keras.Model], None]


@dataclass(frozen=True)
class ParentModel:
    folder: ModelFolder

    @cached_property
    def _networks(self) -> answer.Networks:
        return answer.unwrap(answer.load(self.folder.checked(KERAS)))[0]

    def to_keep_in_training(self, catalog: Catalog) -> np.ndarray | None:
        """The hashes of the pictures whose patients must not be used to validate or test.

        On the very data that the parent first learned from, the split comes out as it did then.
        """
        card = self.folder.card
        is_first = not (card.fine_tuned_from or card.calibrated_from)
        if is_first and card.data.fingerprint == fingerprint(catalog):
            start = card.config["weights"]
            return open_folder(start).seen() if start in SHIPPED else None
        return self.folder.seen()

    def implies_no_healthy(self, catalog: Catalog, request: RecipeRequest) -> bool:
        """A parent with no healthy class passes that on, for data with the same classes."""
        card = self.folder.card
        has_healthy = tasks.named(card.task).has_healthy
        return not has_healthy and "task" not in request.changes and catalog.labels == card.classes

    def member_start(self, index: int, task: Task, classes: list[str]) -> Start:
        """The output layer is kept only if the diseases are the same."""
        members, card = self._networks.members, self.folder.card
        member = members[index % len(members)]
        learned = list(card.data.training_images)
        is_same = classes[task.has_healthy :] == learned[tasks.named(card.task).has_healthy :]
        is_same = is_same and len(classes) == len(learned)

        def start(network: keras.Model) -> None:
            # A detector's trunk ends in its output layer.
            _copy(member, network, TRUNK, whole=is_same or not task.has_boxes)
            if is_same and not task.has_boxes:
                _copy(member, network, CLASS_MAPS)

        return start

    def scope_start(self) -> Start | None:
        """A new output layer, since the new images may be what the old one refused."""
        scope = self._networks.scope
        return (lambda network: _copy(scope, network, TRUNK)) if scope else None


def _copy(source: keras.Model, network: keras.Model, name: str, whole: bool = True) -> None:
    """An SVR head's own weights come last, and are left behind."""
    variables, arrays = network.get_layer(name).weights, source.get_layer(name).get_weights()
    fits = [v.shape == array.shape for v, array in zip(variables, arrays, strict=False)]
    if len(arrays) < len(variables) or (whole and not all(fits)):
        raise InputError("--from keeps the model's layers; leave its options, head and size alone")
    for variable, array, is_fitting in zip(variables, arrays, fits, strict=False):
        if is_fitting:
            variable.assign(array)
