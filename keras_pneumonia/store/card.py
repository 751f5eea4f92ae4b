"""``card.json``: what a model is, how it was made, and how well it did."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from keras_pneumonia.store.operating_point import STATUSES, OperatingPoint
from keras_pneumonia.support.typed_json import from_json

FORMAT_VERSION = 2
_REASONS_ABOUT_THE_LOOK = 3
"""A learned scope check starts with these: an unfamiliar, inverted or turned picture."""


class NewerFormat(Exception):
    """A later release wrote this."""


@dataclass(frozen=True)
class Input:
    size: int
    rule: str


@dataclass(frozen=True)
class HeaderLimits:
    max_age: int | None
    modalities: list[str]
    body_parts: list[str]
    min_age: int | None = None
    frontal: bool | None = None
    """Refuse lateral views. By default, where ``body_parts`` is not empty."""

    def to_json(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if v is not None or k == "max_age"}


@dataclass(frozen=True)
class Scope:
    reasons: list[str]
    """The sentences that the output ``reason`` is a position in."""
    header_limits: HeaderLimits
    too_old: int | None = None
    """The position of the reason that sends an image on to a model for older patients."""
    ages: list[float] | None = None
    """If the model finds the chest: the least and greatest age, by the picture, that it takes."""
    thin_below_age: float | None = None
    """Younger patients were few in training, so their answers are ``uncertain``."""

    @property
    def adjustable(self) -> range:
        """The reasons that ``calibrate`` may relax: not age, nor what ``--refuse`` taught."""
        return range(0 if self.ages else _REASONS_ABOUT_THE_LOOK)

    def is_too_old(self, stated_age: float | None) -> bool:
        limit = self.header_limits.max_age
        return stated_age is not None and limit is not None and int(stated_age) > limit

    def has_thin_evidence(self, stated_age: float | None) -> bool:
        return stated_age is not None and stated_age < (self.thin_below_age or 0)


@dataclass(frozen=True)
class Data:
    description: str
    fingerprint: str
    synthetic: bool
    splits: dict[str, int]
    training_images: dict[str, int]
    after_balancing: list[int] | None = None


@dataclass(frozen=True)
class Training:
    history: list[dict[str, float]]
    seconds: float


@dataclass(frozen=True)
class Contract:
    """The part of a card that a client needs to read the outputs. Exports carry it inside."""

    task: str
    classes: list[str]
    input: Input
    threshold: float | None
    scope: Scope
    synthetic: bool
    finding_thresholds: list[float] | None = None
    sha256: str | None = None
    """Of the TFLite file. A SavedModel carries it, so that both go by one name."""

    @property
    def detail(self) -> int:
        """About the side that the diagnosis sees. The rest of the input is room for cropping."""
        return self.input.size // 2 if self.scope.ages else self.input.size

    @classmethod
    def from_json(cls, content: Any) -> "Contract":
        return from_json(cls, _migrated(content))

    def to_json(self) -> dict[str, Any]:
        return _as_json(self) | {"threshold": self.threshold}


@dataclass(frozen=True)
class Card:
    task: str
    """A name in ``keras_pneumonia.tasks``."""
    classes: list[str]
    input: Input
    scope: Scope
    operating_point: OperatingPoint
    threshold_rule: str
    data: Data
    config: dict[str, Any]
    """The recipe, as the release that trained the model wrote it."""
    seed: int
    credits: list[str]
    training: Training
    fixed_boxes: list[list[float]] | None = None
    """For a detector: one box for each finding, as the baseline that needs no model."""
    class_correlation: list[list[float]] | None = None
    fine_tuned_from: str | None = None
    calibrated_from: str | None = None
    """The checksum of the parent's ``model.keras``."""
    versions: dict[str, str] = field(default_factory=dict)
    agreement: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each export, how well it matches the Keras model."""
    metrics: dict[str, Any] = field(default_factory=dict)
    """Measured on this folder's TFLite file. Empty if that file has not been measured."""
    sha256: dict[str, str] = field(default_factory=dict)

    @property
    def threshold(self) -> float | None:
        """``None`` for a model that calls no image healthy."""
        return self.operating_point.threshold or None

    def contract(self) -> Contract:
        return Contract(
            self.task,
            self.classes,
            self.input,
            self.threshold,
            self.scope,
            self.data.synthetic,
            self.operating_point.finding_thresholds or None,
        )

    @classmethod
    def from_json(cls, content: Any) -> "Card":
        return from_json(cls, _migrated(content))

    def to_json(self) -> dict[str, Any]:
        return _as_json(self) | {"threshold": self.threshold}


def _as_json(record: Card | Contract) -> dict[str, Any]:
    fields = {name: v for name, v in dataclasses.asdict(record).items() if v is not None}
    fields["scope"]["header_limits"] = record.scope.header_limits.to_json()
    return {"format_version": FORMAT_VERSION, **fields, "statuses": list(STATUSES)}


def _migrated(content: dict[str, Any]) -> dict[str, Any]:
    """A stored card or contract, in today's format."""
    version = int(content["format_version"])
    if version > FORMAT_VERSION:
        raise NewerFormat(
            f"has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade keras-pneumonia"
        )
    if version == 1 and content.get("task", "classification") == "classification":
        return content | {"task": "binary" if len(content["classes"]) == 2 else "multiclass"}
    return content
