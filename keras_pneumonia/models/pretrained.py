"""Pretrained checkpoints, from Hugging Face or a folder. Safetensors only: they hold no code."""

from pathlib import Path

import huggingface_hub
from huggingface_hub.utils import httpx
from safetensors import SafetensorError, safe_open

from chest_datasets.errors import InputError

FILE = "model.safetensors"
REVISIONS = {
    "timm/densenet121.ra_in1k": "92007b6200e0b4a4fe68cb4e3947022a928aaaae",
    "timm/efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "timm/efficientnet_b2.ra_in1k": "3577c4a7d84723645311bb5a9e5086f1b62ec8e2",
    "timm/mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "timm/resnet18.tv_in1k": "bbd144b3e5565108aad885f145491d11bc6ce807",
    "timm/resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
"""So that a recipe always starts from the same weights. Users pin others as NAME@REVISION."""


def checkpoint_file(source: str) -> Path:
    local = Path(source).expanduser()
    try:
        if local.exists():
            path = local / FILE if local.is_dir() else local
        else:
            name, _, revision = source.partition("@")
            pinned = revision or REVISIONS.get(name)
            path = Path(huggingface_hub.hf_hub_download(name, FILE, revision=pinned))
        with safe_open(path, "numpy"):
            return path
    except (OSError, ValueError, SafetensorError, httpx.HTTPError) as error:
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise InputError(
            f"cannot get the pretrained weights {source!r} ({cause}). Pass --weights with a folder "
            f"that holds {FILE}, or --weights none to download nothing"
        ) from error
