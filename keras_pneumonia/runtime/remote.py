"""A model on TensorFlow Serving, through its REST API. Only resized pixels are sent."""

import http.client
import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from typing import Any

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.runtime.lite import CONTRACT_SIGNATURE, PIXELS_SIGNATURE, Outputs
from keras_pneumonia.store.card import Contract, NewerFormat
from keras_pneumonia.store.folder import model_name

TIMEOUT_SECONDS = 30.0
PAUSES = (0.5, 2.0)
_WORTH_RETRYING = (429, 500, 502, 503, 504)
_URL = re.compile(
    r"(https?://[^/@]+.*/v1/models/([^/:]+))(/(?:versions|labels)/[^/:]+)?(:predict)?/?"
)


class RemoteModel:
    batch_size = 16

    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url)
        if not parts:
            raise InputError(f"the server is {url!r}; expected http://HOST:PORT/v1/models/NAME")
        try:
            states = _request(parts[1] + (parts[3] or ""))["model_version_status"]
            version = max(int(s["version"]) for s in states if s["state"] == "AVAILABLE")
            # One version throughout, or a rollout could pair its outputs with other class names.
            self._url = f"{parts[1]}/versions/{version}:predict"
            body = {"signature_name": CONTRACT_SIGNATURE, "instances": [0]}
            self.contract = Contract.from_json(
                json.loads(_request(self._url, body)["predictions"][0])
            )
            self.name = model_name(parts[2], str(version), str(self.contract.sha256))
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{url}: serves no available keras-pneumonia model") from error
        except NewerFormat as error:
            raise InputError(f"{url}: serves a newer format; the model {error}") from error

    def run(self, images: Sequence[np.ndarray]) -> list[Outputs]:
        instances = [image[..., None].tolist() for image in images]
        reply = _request(self._url, {"signature_name": PIXELS_SIGNATURE, "instances": instances})
        rows = reply.get("predictions", [])
        if len(rows) != len(images):
            raise InputError(f"{self._url}: gave {len(rows)} answers for {len(images)} images")
        return [{name: np.array(value) for name, value in row.items()} for row in rows]


def _request(url: str, body: dict[str, Any] | None = None) -> Any:
    data = body and json.dumps(body, separators=(",", ":")).encode()
    request = urllib.request.Request(url, data or None, {"Content-Type": "application/json"})
    for pause in (0, *PAUSES):
        time.sleep(pause)
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            problem = (
                f"HTTP {error.code} {' '.join(error.read(300).decode(errors='replace').split())}"
            )
            if error.code not in _WORTH_RETRYING:
                break
        except (OSError, ValueError, http.client.HTTPException) as error:
            problem = str(error)
    raise InputError(f"{url}: {problem}")
