"""The models that answer now. A new version replaces them between two films."""

import dataclasses
import threading
from pathlib import Path
from typing import Any

from keras_pneumonia.gateway import uids
from keras_pneumonia.gateway.health import Health, cause, tell
from keras_pneumonia.runtime.prediction import ALWAYS_GIVEN, Answer
from keras_pneumonia.runtime.predictor import Predictor
from keras_pneumonia.runtime.remote import served_version
from keras_pneumonia.store.folder import open_folder

REFRESH_SECONDS = 1.0


class CurrentModels:
    def __init__(self, model: str | Path | None, server: str | None, health: Health) -> None:
        self._model, self._server, self._health = model, server, health
        self._load(self._newest())

    @property
    def is_remote(self) -> bool:
        return bool(self._server)

    @property
    def names(self) -> list[str]:
        return list(self._predictors[False].names)

    def answer(self, data: bytes, name: str, pictures: bool = False) -> list[Answer]:
        """One answer for each frame. Raises ``InputError`` if a model server gives none."""
        answers = self._predictors[pictures].answer_bytes(data, name)
        if uids.is_ours(answers[0].instance_uid):
            return [_refused(answers[0], "the image is a result of this gateway, not a film")]
        return answers

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(REFRESH_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        """Load a new version if there is one. If it cannot be loaded, the old one stays."""
        try:
            if (newest := self._newest()) != self._version:
                self._load(newest)
                tell(f"Now answering with {', '.join(self.names)}.")
        except Exception as error:
            self._health.fails("model", f"{cause(error)}; keeping {', '.join(self.names)}")
        else:
            self._health.works("model")

    def _newest(self) -> str | None:
        if self._server:
            return served_version(self._server)
        return open_folder(self._model).name if self._model else None

    def _load(self, version: str | None) -> None:
        # HTTP returns no picture, so it does not pay for drawing one.
        self._predictors = {
            pictures: Predictor(self._model, server=self._server, pictures=pictures)
            for pictures in (False, True)
        }
        self._version = version


def _refused(answer: Answer, reason: str) -> Answer:
    blank: dict[str, Any] = dict.fromkeys((*ALWAYS_GIVEN, *answer.task_fields, "picture"))
    return dataclasses.replace(answer, status="out_of_scope", reason=reason, **blank)
