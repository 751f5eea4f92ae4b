"""One line of ``predict``."""

import dataclasses
from dataclasses import dataclass
from typing import Any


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
