"""Pretrained checkpoints, from Hugging Face or a folder. Safetensors only: they hold no code."""

from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError
from safetensors import SafetensorError, safe_open

from chest_datasets.errors import InputError

FILE = "model.safetensors"


def checkpoint_file(source: str) -> Path:
    local = Path(source).expanduser()
    try:
        if local.exists():
            path = local / FILE if local.is_dir() else local
        else:
            cached = huggingface_hub.try_to_load_from_cache(source, FILE)
            is_cached = isinstance(cached, str)
            path = Path(str(cached) if is_cached else huggingface_hub.hf_hub_download(source, FILE))
        with safe_open(path, "numpy"):
            return path
    except (OSError, ValueError, SafetensorError, HfHubHTTPError) as error:
        raise InputError(
            f"cannot get the pretrained weights {source!r} ({str(error).splitlines()[0]}). Pass "
            f"--weights with a folder that holds {FILE}, or --weights none to download nothing"
        ) from error
