"""The VGG-style stack of the review by Thakur, Kuldeep, Soam, Rawat and Agarwal."""

from keras_pneumonia.models import spaces
from keras_pneumonia.models.layers import conv_stack
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.recipes.papers import as_published, from_scratch
from keras_pneumonia.recipes.schema import Head

ENTRY = Entry(
    conv_stack,
    from_scratch(
        "plain_cnn",
        options={"filters": [32, 64, 128, 256]},
        head=Head(hidden=128, dropout=0.03, sigmoid=True),
        learning_rate=1.7e-3,
    ),
    paper=as_published(
        {"shear_degrees": 5, "field_of_view": (0.8, 1.2), "flip": True},
        head={"dropout": 0.5},
        epochs=25,
        learning_rate=1e-4,
    ),
    space=spaces.optimiser_and_dropout,
)
