"""Images as feature vectors, for clustering, search or a model of your own."""

from pathlib import Path
from typing import Any

import numpy as np

from chest_datasets.errors import located
from chest_datasets.files import image_files, read_file
from chest_datasets.images import read_frames
from chest_datasets.pixels import resize
from keras_pneumonia.models import answer
from keras_pneumonia.models.running import batched
from keras_pneumonia.runtime.inputs import as_inputs, frames_of
from keras_pneumonia.store.folder import KERAS, open_folder


def embeddings(images: Any, model: str | Path | None = None) -> np.ndarray:
    """One row for each image, in ``predict``'s order: the average of the model's feature map.

    Args:
        images: What ``predict`` takes. An unreadable one raises ``InputError``. An image that
            the model would refuse gets a row too.
        model: A model folder, its parent, or a shipped model's name. By default, the children's.

    Example::

        features = embeddings("films/", "adult")
    """
    folder, squares = open_folder(model), []
    size = folder.card.input.size
    for position, item in enumerate(as_inputs(images)):
        is_path = isinstance(item, str | Path)
        for one in image_files([item]) if is_path else [item]:
            with located(str(one) if is_path else f"image {position}"):
                frames = read_frames(read_file(one)) if is_path else frames_of(one)
                squares += [resize(frame.pixels, size) for frame in frames]
    networks = answer.unwrap(answer.load(folder.checked(KERAS)))[0]
    return batched(networks.to_embedding())(np.stack(squares))
