"""Files to answers."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from chest_datasets.errors import InputError, UnreadableImage
from chest_datasets.files import Item, image_files, map_in_order, read_file
from chest_datasets.images import read_frames
from chest_datasets.pixels import Frame, resize
from keras_pneumonia.operating_point import STATUSES
from keras_pneumonia.runtime.answers import Answer
from keras_pneumonia.runtime.folder import TFLITE, ModelFolder, contract, open_folder
from keras_pneumonia.runtime.headers import header_objection
from keras_pneumonia.runtime.heatmaps import HeatmapWriter
from keras_pneumonia.runtime.lite import LiteModel, Outputs


class Model(Protocol):
    name: str
    contract: dict[str, Any]
    batch_size: int

    def run(self, images: Sequence[np.ndarray]) -> list[Outputs]: ...


class LocalModel:
    batch_size = 1

    def __init__(self, folder: ModelFolder) -> None:
        self.name, self.contract = folder.name, contract(folder.card)
        self._lite = LiteModel(folder.checked(TFLITE).read_bytes())

    def run(self, images: Sequence[np.ndarray]) -> list[Outputs]:
        return list(map(self._lite, images))


@dataclass(frozen=True)
class _Question:
    """A frame that is ready for the model."""

    file: str
    frame: int | None
    square: np.ndarray
    original: Frame | None
    """Kept only to draw a heat map on."""


class Predictor:
    """A loaded model folder, or a model on a server. It may be shared between threads.

    >>> Predictor().answer(Frame(np.zeros((300, 400), np.uint8))).status
    'out_of_scope'
    """

    def __init__(
        self,
        model: str | Path | None = None,
        heatmaps: str | Path | None = None,
        server: str | None = None,
    ) -> None:
        self.model: Model
        if server and model:
            raise InputError("pass --model or --server, not both")
        if server:
            from keras_pneumonia.runtime.remote import RemoteModel  # urllib is slow to import

            self.model = RemoteModel(server)
        else:
            self.model = LocalModel(open_folder(model))
        self._heatmaps = HeatmapWriter(Path(heatmaps)) if heatmaps else None

    def answer_paths(self, paths: Iterable[str | Path]) -> Iterator[Answer]:
        """One answer for each image or frame, in input order. Only a few are in memory at once."""
        files = image_files(paths)
        if self._heatmaps:  # their folder may lie inside an input folder
            files = itertools.filterfalse(self._heatmaps.is_output, files)
        batches = _batches(files, self.model.batch_size)
        return itertools.chain.from_iterable(map_in_order(self._answer_files, batches))

    def answer(self, frame: Frame, file: str = "") -> Answer:
        return self._settle([self._ask(frame, file, frame)])[0]

    def _answer_files(self, paths: list[Path]) -> list[Answer]:
        items: list[_Question | Answer] = []
        for path in paths:
            try:
                items += list(self._ask_about(path))
            except UnreadableImage as error:
                items.append(self._answer(str(path), "error", reason=str(error)))
        batches = _batches(iter(items), self.model.batch_size)
        return [answer for batch in batches for answer in self._settle(batch)]

    def _ask_about(self, path: Path) -> Iterator[_Question | Answer]:
        data = read_file(path)
        originals = read_frames(data) if self._heatmaps else itertools.repeat(None)
        for frame in read_frames(data, self.model.contract["input"]["size"]):
            yield self._ask(frame, str(path), next(originals))

    def _ask(self, frame: Frame, file: str, original: Frame | None) -> _Question | Answer:
        contract = self.model.contract
        if objection := header_objection(frame.header, contract["scope"]["header_limits"]):
            return self._answer(file, "out_of_scope", reason=objection, frame=frame.number)
        square = resize(frame.pixels, contract["input"]["size"])
        return _Question(file, frame.number, square, original)

    def _settle(self, items: list[_Question | Answer]) -> list[Answer]:
        squares = [item.square for item in items if isinstance(item, _Question)]
        outputs = iter(self.model.run(squares) if squares else [])
        return [
            self._interpret(item, next(outputs)) if isinstance(item, _Question) else item
            for item in items
        ]

    def _interpret(self, question: _Question, outputs: Outputs) -> Answer:
        file, frame, contract = question.file, question.frame, self.model.contract
        status = STATUSES[outputs["status"]]
        if status == "out_of_scope":
            reason = contract["scope"]["reasons"][outputs["reason"]]
            return self._answer(file, status, reason=reason, frame=frame)
        heatmap = None
        if self._heatmaps and question.original:
            heatmap = self._heatmaps.write(file, question.original, outputs)
        probabilities = [round(value, 6) for value in outputs["probabilities"].tolist()]
        return self._answer(
            file,
            status,
            label=contract["classes"][outputs["label"]],
            positive=bool(outputs["label"]),
            score=round(float(outputs["score"]), 6),
            probabilities=dict(zip(contract["classes"], probabilities, strict=True)),
            frame=frame,
            heatmap=heatmap,
        )

    def _answer(self, file: str, status: str, **fields: Any) -> Answer:
        synthetic = self.model.contract["synthetic"] or None
        return Answer(file, self.model.name, status, synthetic=synthetic, **fields)


def _batches(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    return iter(lambda: list(itertools.islice(items, size)), [])
