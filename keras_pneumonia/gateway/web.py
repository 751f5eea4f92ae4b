"""``POST /predict`` and ``GET /health``, as a WSGI application on Waitress."""

import hmac
import json
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

import waitress

from chest_datasets.errors import InputError
from chest_datasets.files import usable_cores
from keras_pneumonia.console import say
from keras_pneumonia.gateway.answer_log import AnswerLog, log_lines
from keras_pneumonia.gateway.health import Health, cause
from keras_pneumonia.gateway.models import CurrentModels
from keras_pneumonia.gateway.spool import Spool

MAX_CONNECTIONS = 100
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

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        try:
            status, lines = self._route(request)
        except Exception as error:
            say(f"An HTTP request failed: {cause(error)}")
            is_passing = isinstance(error, InputError | OSError)
            status, lines = HTTPStatus(503 if is_passing else 500), [{"error": cause(error)}]
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        kind = "x-ndjson" if "file" in lines[0] else "json"
        headers = [("Content-Type", f"application/{kind}"), ("Cache-Control", "no-store")]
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
        answers = self._models.answer(request["wsgi.input"].read(), name)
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


def listen(application: Application, host: str, port: int, max_bytes: int) -> Any:
    """A bound server. Its ``run`` serves until Ctrl+C."""
    return waitress.create_server(
        application,
        host=host,
        port=port,
        ident="keras-pneumonia",
        threads=min(usable_cores(), 8) + 1,
        max_request_body_size=max_bytes + 1,
        connection_limit=MAX_CONNECTIONS,
        channel_timeout=30,
        cleanup_interval=5,
        recv_bytes=2**20,
        inbuf_overflow=2**22,  # a larger request waits in a temporary file
    )
