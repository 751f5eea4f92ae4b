"""Pretrained checkpoints, from Hugging Face or a folder. Safetensors only: they hold no code."""

from pathlib import Path

import huggingface_hub
import numpy as np
from huggingface_hub.errors import HfHubHTTPError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from chest_datasets.errors import InputError

_FILE = "model.safetensors"


def read_checkpoint(source: str) -> dict[str, np.ndarray]:
    local = Path(source).expanduser()
    try:
        if local.exists():
            return load_file(local / _FILE if local.is_dir() else local)
        cached = huggingface_hub.try_to_load_from_cache(source, _FILE)
        return load_file(
            cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(source, _FILE)
        )
    except (OSError, ValueError, SafetensorError, HfHubHTTPError) as error:
        raise InputError(
            f"cannot get the pretrained weights {source!r} ({str(error).splitlines()[0]}). Pass "
            f"--weights with a folder that holds {_FILE}, or train from scratch with --model tiny"
        ) from error
