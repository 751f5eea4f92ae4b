"""The recipes of scope networks, which the registry's entries share."""

from keras_pneumonia.recipes.augmentation import Augmentation
from keras_pneumonia.recipes.schema import RESNET_18, NetworkRecipe

MILD = Augmentation(field_of_view=(0.85, 1.15), stretch=0.1, sharpness=0.5, local_contrast=0.3)

PRETRAINED = NetworkRecipe(
    model="swift",
    options={"blocks": (1, 1, 1)},
    weights=RESNET_18,
    image_size=64,
    epochs=2,
    learning_rate=5e-4,
    augmentation=Augmentation(field_of_view=(0.7, 1.6), stretch=0.25, degrees=15),
)
FROM_SCRATCH = NetworkRecipe(
    model="tiny",
    options={"last_kernel": 3},
    image_size=32,
    epochs=2,
    min_epoch_steps=400,
    learning_rate=3e-3,
    augmentation=MILD,
)
