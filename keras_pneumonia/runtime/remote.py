"""A model on TensorFlow Serving, through its REST API. Only resized pixels are sent."""

import http.client
import json
import re
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.runtime.lite import CONTRACT_SIGNATURE, PIXELS_SIGNATURE, Outputs
from keras_pneumonia.store.card import Contract, NewerFormat
from keras_pneumonia.store.folder import model_name

TIMEOUT_SECONDS = 30.0
PAUSES = (0.5, 2.0)
# With batching, another client's bad input gives 400. In a rollout, a model may be absent: 404.
_WORTH_RETRYING = (None, 400, 404, 429, 500, 502, 503, 504)
_URL = re.compile(
    r"(?P<model>https?://[^/@]+.*/v1/models/(?P<name>[^/:]+))"
    r"(?P<choice>/(?:versions|labels)/[^/:]+)?(:predict)?/?"
)
_BATCH_LIMIT = re.compile(r"larger than maximum (?:input )?batch size ([1-9]\d*)")

_Result = TypeVar("_Result")


class _RequestFailed(InputError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class _Version:
    """Requests name one version, or a rollout could pair its outputs with another's classes."""

    name: str
    url: str
    contract: Contract


class RemoteModel:
    """The version that a URL names. If a rollout unloads it, the next one takes over.

    ``name`` and ``contract`` are those of the version that gave the calling thread its last
    outputs, since another thread may have moved on before those are read.
    """

    batch_size = 16

    def __init__(self, url: str) -> None:
        self._url, self._most = url, self.batch_size
        self._current = _retried(lambda: _open(url))
        self._thread = threading.local()

    @property
    def name(self) -> str:
        return self._answering().name

    @property
    def contract(self) -> Contract:
        return self._answering().contract

    def run(self, images: Sequence[np.ndarray]) -> list[Outputs]:
        rows = _retried(lambda: self._ask([image[..., None].tolist() for image in images]))
        if len(rows) != len(images):
            raise InputError(f"{self._url}: gave {len(rows)} answers for {len(images)} images")
        return [{name: np.array(value) for name, value in row.items()} for row in rows]

    def _answering(self) -> _Version:
        return getattr(self._thread, "version", self._current)

    def _ask(self, instances: list[Any]) -> list[dict[str, Any]]:
        version, most, rows = self._current, self._most, []
        try:
            for start in range(0, len(instances), most):
                rows += _predictions(version.url, PIXELS_SIGNATURE, instances[start : start + most])
        except _RequestFailed as error:
            if (limit := _BATCH_LIMIT.search(str(error))) and int(limit[1]) < most:
                self._most = int(limit[1])
            elif error.status == 404 and (successor := _open(self._url)) != version:
                _check_replaces(version, successor)
                self._current = successor
            else:
                raise
            return self._ask(instances)
        self._thread.version = version
        return rows


def served_version(url: str) -> str:
    """The version that a URL names now. Only the metadata call resolves a label."""
    parts = _parts(url)
    reply = _request(f"{parts['model']}{parts['choice'] or ''}/metadata")
    try:
        return str(int(reply["model_spec"]["version"]))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{url}: does not answer as TensorFlow Serving does") from error


def _parts(url: str) -> re.Match[str]:
    if parts := _URL.fullmatch(url):
        return parts
    raise InputError(f"the server is {url!r}; expected http://HOST:PORT/v1/models/NAME")


def _open(url: str) -> _Version:
    parts, version = _parts(url), served_version(url)
    pinned = f"{parts['model']}/versions/{version}:predict"
    rows = _predictions(pinned, CONTRACT_SIGNATURE, [0])
    try:
        contract = Contract.from_json(json.loads(rows[0]))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{url}: serves no keras-pneumonia model") from error
    except NewerFormat as error:
        raise InputError(f"{url}: serves a newer format; the model {error}") from error
    return _Version(model_name(parts["name"], version, str(contract.sha256)), pinned, contract)


def _check_replaces(old: _Version, new: _Version) -> None:
    """These have already shaped the pixels, the refusals and the columns of a table."""

    def fixed(contract: Contract) -> dict[str, object]:
        return {
            "task": contract.task,
            "classes": contract.classes,
            "image size": (contract.input, contract.detail),
            "header limits": contract.scope.header_limits,
            "kind of training data": contract.synthetic,
        }

    before, after = fixed(old.contract), fixed(new.contract)
    if changed := [part for part in before if before[part] != after[part]]:
        raise InputError(
            f"the server replaced {old.name} with {new.name}, which differs in its "
            f"{' and '.join(changed)}; start again"
        )


def _retried(call: Callable[[], _Result]) -> _Result:
    for pause in PAUSES:
        try:
            return call()
        except _RequestFailed as error:
            if error.status not in _WORTH_RETRYING:
                raise
        time.sleep(pause)
    return call()


def _predictions(url: str, signature: str, instances: list[Any]) -> list[Any]:
    reply = _request(url, {"signature_name": signature, "instances": instances})
    return reply.get("predictions", []) if isinstance(reply, dict) else []


def _request(url: str, body: dict[str, Any] | None = None) -> Any:
    data = body and json.dumps(body, separators=(",", ":")).encode()
    request = urllib.request.Request(url, data or None, {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        with error:
            said = " ".join(error.read(300).decode(errors="replace").split())
        raise _RequestFailed(f"{url}: HTTP {error.code} {said}", error.code) from error
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _RequestFailed(f"{url}: {error}") from error
