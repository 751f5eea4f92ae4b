"""One line of ``predict``."""

import json
from dataclasses import dataclass, field
from typing import Any

ALWAYS_GIVEN = ("label", "positive", "score", "probabilities")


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
    study_uid: str | None = None
    instance_uid: str | None = None
    heatmap: str | None = None
    overlay: str | None = None
    synthetic: bool | None = None
    """True if the model was trained on the ``demo`` phantoms."""
    task_fields: tuple[str, ...] = field(default=(), repr=False)
    """Fields that this kind of model always gives, even as null."""
    picture: Any = field(default=None, repr=False, compare=False)
    """With ``pictures=True``: the film with its heat map or boxes, as a BGR array."""

    def to_json(self) -> dict[str, Any]:
        """The fields of ``predict --json``."""
        always = (*ALWAYS_GIVEN, *self.task_fields)
        fields = [(k, v) for k, v in vars(self).items() if k not in ("task_fields", "picture")]
        return {name: value for name, value in fields if value is not None or name in always}

    def to_row(self) -> dict[str, Any]:
        """Flat, for a table: each probability is a column ``p_CLASS``, and lists become text.

        >>> Answer("a.png", "m", "ok", probabilities={"viral": 0.2}, findings=["a", "b"]).to_row()
        ... # doctest: +ELLIPSIS
        {'file': 'a.png', ..., 'findings': 'a|b', 'p_viral': 0.2}
        """
        row = self.to_json()
        if self.findings is not None:
            row["findings"] = "|".join(self.findings)
        if self.boxes is not None:
            row["boxes"] = json.dumps(self.boxes)
        chances = row.pop("probabilities") or {}
        return row | {f"p_{name}": chance for name, chance in chances.items()}
