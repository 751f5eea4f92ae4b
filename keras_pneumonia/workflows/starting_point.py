"""Which stored model, if any, ``train`` was asked to start from."""

from pathlib import Path

from chest_datasets.errors import InputError
from keras_pneumonia.store.folder import SHIPPED, ModelFolder, is_model_folder, open_folder


def starting_point(
    start_from: str | Path | None, model: str | None, weights: str | Path | None
) -> tuple[ModelFolder | None, str | None, str | None]:
    """The parent model, and what is left of ``--model`` and ``--weights``.

    A shipped model's name as ``--model``, or a model folder as ``--weights``, means ``--from``.
    """
    if model in SHIPPED and not start_from:
        start_from, model = model, None
    if weights and weights not in SHIPPED and is_model_folder(Path(weights).expanduser()):
        start_from, weights = start_from or weights, None
    if start_from and weights:
        raise InputError("--from continues a model's own weights; leave out --weights")
    return open_folder(start_from) if start_from else None, model, str(weights) if weights else None
