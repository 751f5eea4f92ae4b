"""``POST /predict`` and ``GET /health``, as a WSGI application on Cheroot."""

import hmac
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

from cheroot import wsgi
from cheroot.errors import MaxSizeExceeded

from chest_datasets.errors import InputError
from chest_datasets.files import usable_cores
from keras_pneumonia.gateway.answer_log import AnswerLog, log_lines
from keras_pneumonia.gateway.health import Health, cause, tell
from keras_pneumonia.gateway.models import CurrentModels
from keras_pneumonia.gateway.spool import Spool

THREADS = 8
MAX_WAITING = 100
"""Requests beyond those on a thread. Any more get 503 at once."""
_READ_BYTES = 2**20
_METHODS = {"/predict": "POST", "/health": "GET"}

_Reply = tuple[HTTPStatus, list[dict[str, Any]]]


class Application:
    def __init__(
        self,
        models: CurrentModels,
        log: AnswerLog,
        health: Health,
        spool: Spool | None,
        token: str | None,
    ) -> None:
        self._models, self._log, self._health, self._spool = models, log, health, spool
        self._token = token
        # Each thread has its own copy of the weights, so more threads than cores only fill caches.
        self._answering = ThreadPoolExecutor(THREADS if models.is_remote else usable_cores())

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        try:
            status, lines = self._route(request)
        except Exception as error:
            tell(f"An HTTP request failed: {cause(error)}")
            is_passing = isinstance(error, InputError | OSError)
            status, lines = HTTPStatus(503 if is_passing else 500), [{"error": cause(error)}]
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        kind = "x-ndjson" if "file" in lines[0] else "json"
        headers = [("Content-Type", f"application/{kind}"), ("Cache-Control", "no-store")]
        headers.append(("Content-Length", str(len(body))))
        if status == HTTPStatus.UNAUTHORIZED:
            headers.append(("WWW-Authenticate", "Bearer"))
        if status == HTTPStatus.METHOD_NOT_ALLOWED:
            headers.append(("Allow", _METHODS[request["PATH_INFO"]]))
        start(f"{status.value} {status.phrase}", headers)
        return [body]

    def _route(self, request: WSGIEnvironment) -> _Reply:
        path = request["PATH_INFO"]
        if not self._is_authorised(request.get("HTTP_AUTHORIZATION", "")):
            return HTTPStatus.UNAUTHORIZED, [{"error": "expected Authorization: Bearer TOKEN"}]
        if request["REQUEST_METHOD"] != _METHODS.get(path):
            status = HTTPStatus(405 if path in _METHODS else 404)
            return status, [{"error": "expected POST /predict or GET /health"}]
        return self._predict(request) if path == "/predict" else self._report_health()

    def _is_authorised(self, header: str) -> bool:
        if self._token is None:
            return True
        scheme, _, token = header.partition(" ")
        matches = hmac.compare_digest(token.strip().encode(), self._token.encode())
        return matches and scheme.casefold() == "bearer"

    def _predict(self, request: WSGIEnvironment) -> _Reply:
        if request.get("CONTENT_TYPE", "").casefold().startswith("multipart/"):
            problem = "expected the file itself, not a form; use curl --data-binary @FILE"
            return HTTPStatus.UNSUPPORTED_MEDIA_TYPE, [{"error": problem}]
        name = parse_qs(request.get("QUERY_STRING", "")).get("name", ["upload"])[0]
        if (data := _body(request)) is None:
            return HTTPStatus.BAD_REQUEST, [{"error": "the upload broke off, or is too large"}]
        answers = self._answering.submit(self._models.answer, data, name).result()
        self._log.append(log_lines(answers, "http"))
        is_unreadable = any(answer.status == "error" for answer in answers)
        return HTTPStatus(422 if is_unreadable else 200), [answer.to_json() for answer in answers]

    def _report_health(self) -> _Reply:
        problems, waiting = self._health.problems, len(self._spool or ())
        if self._spool is not None and waiting >= self._spool.limit:
            problems["queue"] = "it is full, so new films are refused"
        report = {
            "status": "failing" if problems else "ok",
            "models": self._models.names,
            "waiting": waiting,
            "problems": problems,
        }
        return HTTPStatus(503 if problems else 200), [report]


def _body(request: WSGIEnvironment) -> bytes | None:
    """The upload, or None if it broke off."""
    stream, length = request["wsgi.input"], int(request.get("CONTENT_LENGTH") or 0)
    if length < 0:
        return None
    try:
        data = b"".join(iter(lambda: stream.read(_READ_BYTES), b""))
    except (OSError, ValueError, MaxSizeExceeded):
        return None
    return data if len(data) >= length else None


def listen(application: Application, host: str, port: int, max_bytes: int) -> wsgi.Server:
    """A bound server, for the caller to ``serve`` and ``stop``."""
    server = wsgi.Server(
        (host, port),
        application,
        numthreads=THREADS,
        server_name="keras-pneumonia",
        request_queue_size=MAX_WAITING,
        accepted_queue_size=MAX_WAITING,
        accepted_queue_timeout=0,
    )
    server.max_request_body_size, server.max_request_header_size = max_bytes, 2**16
    server.keep_alive_conn_limit = MAX_WAITING
    server.prepare()
    return server
