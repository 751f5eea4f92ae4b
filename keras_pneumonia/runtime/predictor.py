"""Files to answers."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chest_datasets.errors import InputError, UnreadableImage
from chest_datasets.files import map_in_order, may_be_image, read_file, walk
from chest_datasets.images import read_frames
from chest_datasets.pixels import Frame, Header, resize
from keras_pneumonia.operating_point import STATUSES
from keras_pneumonia.runtime.folder import TFLITE, open_folder
from keras_pneumonia.runtime.heatmaps import HeatmapWriter
from keras_pneumonia.runtime.lite import LiteModel


@dataclass(frozen=True)
class Answer:
    file: str
    model: str
    status: str
    label: str | None = None
    positive: bool | None = None
    score: float | None = None
    probabilities: dict[str, float] | None = None
    reason: str | None = None
    frame: int | None = None
    heatmap: str | None = None
    synthetic: bool | None = None
    """True if the model was trained on the ``demo`` phantoms."""

    def to_json(self) -> dict[str, Any]:
        optional = ("reason", "frame", "heatmap", "synthetic")
        fields = dataclasses.asdict(self).items()
        return {name: value for name, value in fields if value is not None or name not in optional}


def header_objection(header: Header, limits: dict[str, Any]) -> str | None:
    """Why a DICOM header puts its image out of scope, if it does."""
    max_age, modalities, parts = limits["max_age"], limits["modalities"], limits["body_parts"]
    if header.modality and modalities and header.modality not in modalities:
        return f"the DICOM modality is {header.modality}, not one of {', '.join(modalities)}"
    if header.body_part and parts and not any(part in header.body_part for part in parts):
        return f"the DICOM body part is {header.body_part}, not {parts[0]}"
    if header.age is not None and max_age is not None and int(header.age) > max_age:
        return f"the DICOM header gives an age above {max_age} years"
    return None


def image_files(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Files as given, and the images below each folder. An empty folder is refused at once."""
    groups: list[Iterable[Path]] = []
    for path in map(Path, paths):
        if not os.path.isdir(path):
            groups.append([path])
            continue
        files = (file for file in walk(path) if may_be_image(file.name))
        first = next(files, None)
        if first is None:
            raise InputError(f"{path}: this folder holds no images")
        groups.append(itertools.chain([first], files))
    return itertools.chain.from_iterable(groups)


class Predictor:
    """A loaded model folder. One predictor may be shared between threads.

    >>> Predictor().answer(Frame(np.zeros((300, 400), np.uint8))).status
    'out_of_scope'
    """

    def __init__(self, model: str | Path | None = None, heatmaps: str | Path | None = None) -> None:
        self.folder = open_folder(model)
        self._model = LiteModel(self.folder.checked(TFLITE).read_bytes())
        self._heatmaps = HeatmapWriter(Path(heatmaps)) if heatmaps else None

    def answer_paths(self, paths: Iterable[str | Path]) -> Iterator[Answer]:
        """One answer for each image or frame, in input order. Only a few are in memory at once."""
        return itertools.chain.from_iterable(map_in_order(self.answer_file, image_files(paths)))

    def answer_file(self, path: Path) -> list[Answer]:
        try:
            return [self.answer(frame, str(path)) for frame in read_frames(read_file(path))]
        except UnreadableImage as error:
            return [Answer(str(path), self.folder.name, "error", reason=str(error))]

    def answer(self, frame: Frame, file: str = "") -> Answer:
        folder, scope = self.folder, self.folder.card["scope"]
        synthetic = folder.card["data"]["synthetic"] or None
        refused = Answer(file, folder.name, "out_of_scope", frame=frame.number, synthetic=synthetic)
        if objection := header_objection(frame.header, scope["header_limits"]):
            return dataclasses.replace(refused, reason=objection)
        outputs = self._model(resize(frame.pixels, folder.image_size))
        status = STATUSES[outputs["status"]]
        if status == refused.status:
            return dataclasses.replace(refused, reason=scope["reasons"][outputs["reason"]])
        probabilities = [round(value, 6) for value in outputs["probabilities"].tolist()]
        return dataclasses.replace(
            refused,
            status=status,
            label=folder.classes[outputs["label"]],
            positive=bool(outputs["label"]),
            score=round(float(outputs["score"]), 6),
            probabilities=dict(zip(folder.classes, probabilities, strict=True)),
            heatmap=self._heatmaps.write(file, frame, outputs) if self._heatmaps else None,
        )
