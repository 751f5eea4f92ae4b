"""CNN:I, the baseline that ZooCNN's search starts from."""

from keras_pneumonia.models import spaces
from keras_pneumonia.models.layers import conv_stack
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.recipes.papers import as_published, from_scratch
from keras_pneumonia.recipes.schema import Head

ENTRY = Entry(
    conv_stack,
    from_scratch("cnn1", options={"filters": [16, 32, 64, 128]}, head=Head(hidden=512)),
    paper=as_published(balance="adasyn", epochs=80, patience=30, learning_rate=1.253981e-4),
    space=spaces.optimiser_and_dropout,
)
