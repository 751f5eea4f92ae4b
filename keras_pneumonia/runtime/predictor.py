"""Files to answers."""

import itertools
import json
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
from keras_pneumonia.runtime.folder import CARD, TFLITE, ModelFolder, contract, open_folder
from keras_pneumonia.runtime.headers import header_objection
from keras_pneumonia.runtime.lite import LiteModel, Outputs
from keras_pneumonia.runtime.overlays import OverlayWriter, overlay, with_boxes


class Model(Protocol):
    name: str
    contract: dict[str, Any]
    batch_size: int

    def run(self, images: Sequence[np.ndarray]) -> list[Outputs]: ...


class LocalModel:
    batch_size = 1

    def __init__(self, folder: ModelFolder) -> None:
        self.name, self.contract = folder.name, contract(folder.card)
        content = folder.checked(TFLITE).read_bytes()
        # The file carries the card's classes and size too, and a checksum covers those.
        if any(
            json.dumps(self.contract[key]).encode() not in content for key in ("classes", "input")
        ):
            raise InputError(f"{folder.path / CARD}: its classes or input differ from {TFLITE}'s")
        self._lite = LiteModel(content)

    def run(self, images: Sequence[np.ndarray]) -> list[Outputs]:
        return list(map(self._lite, images))


@dataclass(frozen=True)
class _Question:
    """A frame that is ready for the model."""

    file: str
    frame: int | None
    square: np.ndarray
    size: tuple[int, int]
    original: Frame | None
    """Kept only to draw on."""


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
        overlays: str | Path | None = None,
        min_score: float | None = None,
    ) -> None:
        self.model: Model
        if server and model:
            raise InputError("pass --model or --server, not both")
        if server:
            from keras_pneumonia.runtime.remote import RemoteModel  # urllib is slow to import

            self.model = RemoteModel(server)
        else:
            self.model = LocalModel(open_folder(model))
        self.task = self.model.contract.get("task", "classification")  # format 1 may lack it
        if self.task == "detection" and heatmaps:
            raise InputError("a detector draws boxes, not heat maps; pass --overlays")
        if self.task != "detection" and (overlays or min_score is not None):
            raise InputError("--overlays and --min-score are for detectors; try --heatmaps")
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"--min-score is {min_score:g}; expected 0 to 1")
        pictures, self._min_score = heatmaps or overlays, min_score
        self._pictures = OverlayWriter(Path(pictures)) if pictures else None

    def answer_paths(self, paths: Iterable[str | Path]) -> Iterator[Answer]:
        """One answer for each image or frame, in input order. Only a few are in memory at once."""
        files = image_files(paths)
        if self._pictures:  # their folder may lie inside an input folder
            files = itertools.filterfalse(self._pictures.is_output, files)
        batches = _batches(files, self.model.batch_size)
        return itertools.chain.from_iterable(map_in_order(self._answer_files, batches))

    def answer(self, frame: Frame, file: str = "") -> Answer:
        return self._settle([self._ask(frame, file, frame if self._pictures else None)])[0]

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
        for frame in read_frames(data, self.model.contract["input"]["size"]):
            original = frame if self._pictures else None
            if original and frame.full_size:
                original = next(read_frames(data))
            yield self._ask(frame, str(path), original)

    def _ask(self, frame: Frame, file: str, original: Frame | None) -> _Question | Answer:
        contract = self.model.contract
        if objection := header_objection(frame.header, contract["scope"]["header_limits"]):
            return self._answer(file, "out_of_scope", reason=objection, frame=frame.number)
        square = resize(frame.pixels, contract["input"]["size"])
        size = frame.full_size or (frame.pixels.shape[1], frame.pixels.shape[0])
        return _Question(file, frame.number, square, size, original)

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
        more = (
            self._boxes(question, outputs) if "boxes" in outputs else self._heat(question, outputs)
        )
        if "findings" in outputs:
            passed = np.flatnonzero(outputs["findings"]) + 1
            strongest_first = sorted(passed, key=lambda i: -outputs["probabilities"][i])
            more["findings"] = [contract["classes"][i] for i in strongest_first]
        probabilities = [round(value, 6) for value in outputs["probabilities"].tolist()]
        return self._answer(
            file,
            status,
            label=contract["classes"][outputs["label"]],
            positive=bool(outputs["label"]),
            score=round(float(outputs["score"]), 6),
            probabilities=dict(zip(contract["classes"], probabilities, strict=True)),
            frame=frame,
            **more,
        )

    def _heat(self, question: _Question, outputs: Outputs) -> dict[str, Any]:
        """An ensemble's deviation is written beside its heat map."""
        film, writer = question.original, self._pictures
        if not (film and writer):
            return {}
        written = {
            name: writer.write(question.file, film, name, overlay(film.pixels, outputs[name]))
            for name in outputs
            if name.startswith("heatmap")
        }
        return {"heatmap": written["heatmap"]}

    def _boxes(self, question: _Question, outputs: Outputs) -> dict[str, Any]:
        scores, labels, count = outputs["box_scores"], outputs["box_labels"], int(outputs["count"])
        if self._min_score is not None:
            count = int(np.sum((scores >= self._min_score) & (labels > 0)))
        shares = outputs["boxes"][:count].astype(float)
        boxes = [
            {"label": self.model.contract["classes"][label], "score": round(score, 6), "box": box}
            for label, score, box in zip(
                labels,
                scores.tolist(),
                (shares * (2 * question.size)).round(1).tolist(),
                strict=False,
            )
        ]
        if not (question.original and self._pictures):
            return {"boxes": boxes}
        captions = [f"{box['label']} {box['score']:.2f}" for box in boxes]
        picture = with_boxes(question.original.pixels, zip(captions, shares, strict=True))
        path = self._pictures.write(question.file, question.original, "boxes", picture)
        return {"boxes": boxes, "overlay": path}

    def _answer(self, file: str, status: str, **fields: Any) -> Answer:
        synthetic = self.model.contract["synthetic"] or None
        return Answer(file, self.model.name, status, synthetic=synthetic, task=self.task, **fields)


def _batches(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    return iter(lambda: list(itertools.islice(items, size)), [])
