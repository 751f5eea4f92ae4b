"""Images to answers."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from chest_datasets.errors import InputError, NotAnImage, UnreadableImage
from chest_datasets.files import Item, image_files, map_in_order, read_file
from chest_datasets.images import read_frames
from chest_datasets.pixels import Frame, Header, resize
from keras_pneumonia import tasks
from keras_pneumonia.runtime import reading_outputs
from keras_pneumonia.runtime.headers import header_objection
from keras_pneumonia.runtime.inputs import frames_of
from keras_pneumonia.runtime.lite import Outputs
from keras_pneumonia.runtime.local import LocalModel
from keras_pneumonia.runtime.overlays import SCREEN_SIDE, OverlayWriter, fit_screen
from keras_pneumonia.runtime.prediction import Answer
from keras_pneumonia.store.card import Contract
from keras_pneumonia.store.folder import open_models
from keras_pneumonia.store.operating_point import STATUSES


class Model(Protocol):
    batch_size: int

    @property
    def name(self) -> str: ...
    @property
    def contract(self) -> Contract: ...
    def run(self, images: Sequence[np.ndarray]) -> list[Outputs]: ...


@dataclass(frozen=True)
class _Question:
    """A frame that is ready for the models."""

    file: str
    frame: int | None = None
    header: Header = dataclasses.field(default_factory=Header)
    squares: dict[int, np.ndarray] = dataclasses.field(default_factory=dict)
    size: tuple[int, int] = (0, 0)
    original: Frame | None = None
    """Kept only to draw on."""


class Predictor:
    """Loaded models that answer for images. It needs no TensorFlow, and threads may share it.

    Args:
        model: A model folder, its parent, ``"pediatric"`` or ``"adult"``. By default each image
            goes to the shipped model that suits the patient's age.
        heatmaps: A folder to write each answered image to, with its heat map.
        server: The URL of a model on TensorFlow Serving, in place of ``model``.
        overlays: The same as ``heatmaps``, for a detector's boxes.
        min_score: Show boxes from this score, in place of the model's own threshold.
        pictures: Put the heat map or the boxes in each answer's ``picture``, which is at most
            1,024 pixels a side.

    >>> Predictor().answer(np.zeros((300, 400), np.uint8)).status
    'out_of_scope'
    """

    def __init__(
        self,
        model: str | Path | None = None,
        heatmaps: str | Path | None = None,
        server: str | None = None,
        overlays: str | Path | None = None,
        min_score: float | None = None,
        pictures: bool = False,
    ) -> None:
        self.models: Sequence[Model]
        if server and model:
            raise InputError("pass --model or --server, not both")
        if server:
            from keras_pneumonia.runtime.remote import RemoteModel  # urllib is slow to import

            self.models = [RemoteModel(server)]
        else:
            self.models = [LocalModel(folder) for folder in open_models(model)]
        has_boxes = [tasks.named(one.contract.task).has_boxes for one in self.models]
        if all(has_boxes) and heatmaps:
            raise InputError("a detector draws boxes, not heat maps; pass --overlays")
        if not any(has_boxes) and (overlays or min_score is not None):
            raise InputError("--overlays and --min-score are for detectors; try --heatmaps")
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"--min-score is {min_score:g}; expected 0 to 1")
        self._writers = {
            is_boxes: OverlayWriter(Path(folder))
            for is_boxes, folder in ((False, heatmaps or overlays), (True, overlays or heatmaps))
            if folder
        }
        self._min_score, self._keeps_pictures = min_score, pictures
        self._batch_size = self.models[0].batch_size

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.models]

    def answer(self, frame: Any, file: str = "") -> Answer:
        """The answer for one image in memory.

        Args:
            frame: A NumPy array (8-bit, 16-bit or float; grey or RGB), a Pillow image, a pydicom
                data set, or a ``Frame`` from ``read_frames``.
            file: What to call it in the answer.
        """
        first, *more = frames_of(frame)
        if more:
            raise InputError(f"the image has {1 + len(more)} frames; pass it to answer_all")
        return self._settle([self._ask(first, file, first)])[0]

    def answer_bytes(self, data: bytes, name: str) -> list[Answer]:
        """One answer for each frame of a file's content, or one ``error`` answer."""
        return self._settle(self._questions(name, self._ask_about(data, name)))

    def answer_all(self, inputs: Iterable[Any]) -> Iterator[Answer]:
        """One answer for each image or frame, in input order. Only a few are in memory at once.

        Args:
            inputs: Files, folders, or what ``answer`` takes. Those in memory are named by their
                position.
        """
        groups: list[Iterable[tuple[str, Any, bool]]] = []
        for position, item in enumerate(inputs):
            if isinstance(item, str | os.PathLike):
                is_folder = os.path.isdir(item)
                files = image_files([Path(item)])
                groups.append(zip(itertools.repeat(""), files, itertools.repeat(is_folder)))
            else:
                groups.append([(str(position), item, False)])
        batches = _batches(itertools.chain.from_iterable(groups), self._batch_size)
        return itertools.chain.from_iterable(map_in_order(self._answer_batch, batches))

    def _answer_batch(self, batch: list[tuple[str, Any, bool]]) -> list[Answer]:
        items = []
        for name, item, was_in_folder in batch:
            name = name or str(item)
            items += self._questions(name, self._ask_about(item, name), was_in_folder)
        return self._settle(items)

    def _questions(
        self, name: str, asked: Iterator[_Question], skip_reports: bool = False
    ) -> list[_Question | Answer]:
        try:
            return list(asked)
        except UnreadableImage as error:
            if skip_reports and isinstance(error, NotAnImage):
                return []
            return [_answer(self.models[0], _Question(name), "error", reason=str(error))]

    def _ask_about(self, item: Any, name: str) -> Iterator[_Question]:
        if not isinstance(item, Path | bytes):
            yield from (self._ask(frame, name, frame) for frame in frames_of(item))
            return
        data = read_file(item) if isinstance(item, Path) else item
        for frame in read_frames(data, max(model.contract.detail for model in self.models)):
            original = frame
            if frame.full_size and (self._writers or self._keeps_pictures):
                original = next(read_frames(data, None if self._writers else SCREEN_SIDE // 2))
            yield self._ask(frame, name, original)

    def _ask(self, frame: Frame, file: str, original: Frame) -> _Question:
        sizes = {model.contract.input.size for model in self.models}
        if self._keeps_pictures and not self._writers:  # drawing takes longer than answering
            original = dataclasses.replace(original, pixels=fit_screen(original.pixels))
        return _Question(
            file,
            frame.number,
            frame.header,
            {size: resize(frame.pixels, size) for size in sizes},
            frame.full_size or (frame.pixels.shape[1], frame.pixels.shape[0]),
            original if self._writers or self._keeps_pictures else None,
        )

    def _settle(self, items: Sequence[_Question | Answer]) -> list[Answer]:
        """Ask the models in turn, youngest patients first, until one takes each question."""
        for model in self.models:
            items = [self._by_header(model, x) if isinstance(x, _Question) else x for x in items]
            places = [i for i, x in enumerate(items) if self._is_for(model, x)]
            for some in _batches(iter(places), model.batch_size):
                asked = [item for i in some if isinstance(item := items[i], _Question)]
                results = model.run([one.squares[model.contract.input.size] for one in asked])
                for place, question, outputs in zip(some, asked, results, strict=True):
                    is_too_old = outputs["reason"] == model.contract.scope.too_old
                    if not is_too_old or model is self.models[-1]:
                        items[place] = self._interpret(model, question, outputs)
        return [item for item in items if isinstance(item, Answer)]

    def _is_for(self, model: Model, item: _Question | Answer) -> bool:
        if not isinstance(item, _Question):
            return False
        return model is self.models[-1] or not model.contract.scope.is_too_old(item.header.age)

    def _by_header(self, model: Model, question: _Question) -> _Question | Answer:
        limits = model.contract.scope.header_limits.to_json()
        if self._is_for(model, question) and (why := header_objection(question.header, limits)):
            return _answer(model, question, "out_of_scope", reason=why)
        return question

    def _interpret(self, model: Model, question: _Question, outputs: Outputs) -> Answer:
        contract, status = model.contract, STATUSES[outputs["status"]]
        if status == "out_of_scope":
            reason = contract.scope.reasons[outputs["reason"]]
            return _answer(model, question, status, reason=reason)
        if contract.scope.has_thin_evidence(question.header.age):
            status = "uncertain"
        task, film = tasks.named(contract.task), question.original
        fields = reading_outputs.diagnosis(outputs, contract, task)
        if task.has_boxes:
            found = reading_outputs.boxes(outputs, contract.classes, question.size, self._min_score)
            fields["boxes"], kind, field = found, "boxes", "overlay"
            draw = reading_outputs.box_picture
            pictures = {kind: draw(film.pixels, found, question.size)} if film else {}
        else:
            kind = field = "heatmap"
            pictures = reading_outputs.heat_pictures(film.pixels, outputs) if film else {}
        if film and (writer := self._writers.get(task.has_boxes)):
            paths = {
                name: writer.write(question.file, film, name, x) for name, x in pictures.items()
            }
            fields[field] = paths[kind]
        if self._keeps_pictures:
            fields["picture"] = fit_screen(pictures[kind])
        return _answer(model, question, status, **fields)


def _answer(model: Model, question: _Question, status: str, **fields: Any) -> Answer:
    return Answer(
        question.file,
        model.name,
        status,
        frame=question.frame,
        study_uid=question.header.study_uid or None,
        instance_uid=question.header.instance_uid or None,
        synthetic=model.contract.synthetic or None,
        task_fields=tasks.named(model.contract.task).answer_fields,
        **fields,
    )


def _batches(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    return iter(lambda: list(itertools.islice(items, size)), [])
