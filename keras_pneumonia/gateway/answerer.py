"""Films in the queue to results in the queue."""

import io
import queue
import threading
from dataclasses import replace

import pydicom

from chest_datasets.errors import InputError
from chest_datasets.pixels import MAX_PIXELS
from keras_pneumonia.gateway.answer_log import log_lines
from keras_pneumonia.gateway.health import Health, cause
from keras_pneumonia.gateway.models import CurrentModels
from keras_pneumonia.gateway.results import result_files
from keras_pneumonia.gateway.spool import Spool
from keras_pneumonia.runtime.prediction import Answer

MAX_DEATHS = 5
MAX_FRAMES = 100
PAUSE_SECONDS = 1.0


class Answerer:
    """Without ``reports``, answers go only to the log."""

    def __init__(self, spool: Spool, models: CurrentModels, health: Health, reports: bool) -> None:
        self._spool, self._models, self._health, self._reports = spool, models, health, reports

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                key = self._spool.to_answer.get(timeout=0.2)
            except queue.Empty:
                continue
            try:
                with self._spool.attempt(key) as deaths:
                    self._answer(key, deaths)
                self._spool.hand_over(key)
            except (InputError, OSError) as error:  # a model server or a disk may recover
                self._health.fails("answering", f"{cause(error)}; the film waits")
                self._spool.to_answer.put(key)
                stop.wait(PAUSE_SECONDS)
            except Exception as error:
                problem = f"{cause(error)}; it stays in the inbox until the next start"
                self._health.fails(self._spool.film(key).name, problem)
            else:
                self._health.works("answering")

    def _answer(self, key: str, deaths: int) -> None:
        if self._spool.has_results(key):
            return
        data = self._spool.film(key).read_bytes()
        header = pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True)
        if objection := _objection(header, deaths):
            answers = [Answer("", self._models.names[0], "error", reason=objection)]
        else:
            answers = self._models.answer(data, "", pictures=self._reports)
        # An unreadable film's answer has no UIDs of its own.
        study, instance = str(header.StudyInstanceUID), str(header.SOPInstanceUID)
        answers = [replace(a, study_uid=study, instance_uid=instance) for a in answers]
        files = result_files(header, answers) if self._reports else []
        # A damaged film may be sent again whole.
        final = all(answer.status != "error" for answer in answers)
        self._spool.put_results(key, files, log_lines(answers, "dicom"), final)


def _objection(header: pydicom.Dataset, deaths: int) -> str | None:
    """Why a film is not even decoded. Every frame's picture would be in memory at once."""
    if deaths >= MAX_DEATHS:
        return f"the gateway stopped {deaths} times while it read this image"
    try:
        frames = int(header.get("NumberOfFrames") or 1)
        pixels = frames * int(header.Rows) * int(header.Columns)
    except (AttributeError, TypeError, ValueError):
        return "the header does not give the size of the image"
    if frames > MAX_FRAMES or pixels > MAX_PIXELS:
        return f"over the limit of {MAX_FRAMES} frames and {MAX_PIXELS:,} pixels a file"
    return None
