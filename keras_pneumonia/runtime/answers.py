"""One line of ``predict``."""

from dataclasses import dataclass
from typing import Any

EXTRA_FIELDS = {
    "classification": (),
    "multilabel": ("findings",),
    "detection": ("findings", "boxes"),
}


@dataclass(frozen=True)
class Answer:
    file: str
    model: str
    status: str
    label: str | None = None
    positive: bool | None = None
    score: float | None = None
    probabilities: dict[str, float] | None = None
    findings: list[str] | None = None
    boxes: list[dict[str, Any]] | None = None
    """``label``, ``score``, and ``box`` as left, top, right and bottom in the upright file."""
    reason: str | None = None
    frame: int | None = None
    heatmap: str | None = None
    overlay: str | None = None
    synthetic: bool | None = None
    """True if the model was trained on the ``demo`` phantoms."""
    task: str = "classification"

    def to_json(self) -> dict[str, Any]:
        always = ("label", "positive", "score", "probabilities", *EXTRA_FIELDS[self.task])
        fields = [(name, value) for name, value in vars(self).items() if name != "task"]
        return {name: value for name, value in fields if value is not None or name in always}
