"""The kinds of task. Each is one file, and the rest of the package asks it what to do.

``predict`` imports these files, so they import TensorFlow and SciPy only inside the methods that
train and calibrate.
"""

from typing import TYPE_CHECKING

from chest_datasets.errors import InputError
from keras_pneumonia.tasks.base import Task
from keras_pneumonia.tasks.detection import Detection
from keras_pneumonia.tasks.multiclass import Binary, Multiclass
from keras_pneumonia.tasks.multilabel import Multilabel
from keras_pneumonia.tasks.no_healthy import NoHealthy

if TYPE_CHECKING:
    from chest_datasets.catalog import Catalog
    from keras_pneumonia.recipes.schema import Recipe

TASKS = {t.name: t for t in (Binary(), Multiclass(), Multilabel(), Detection(), NoHealthy())}


def named(name: str) -> Task:
    """The task that a card or a recipe names."""
    if name not in TASKS:
        raise InputError(f"the task is {name!r:.40}; expected one of {', '.join(TASKS)}")
    return TASKS[name]


def decide(recipe: "Recipe", catalog: "Catalog") -> Task:
    """The task of a new model: what its recipe says, or else what the data's labels suggest."""
    if recipe.detection:
        if recipe.task not in (None, Multilabel.name):
            raise InputError(f"{recipe.model} is a detector, so its task cannot be {recipe.task}")
        return named(Detection.name)
    return named(recipe.task or (Multilabel if catalog.findings else Multiclass).name)
