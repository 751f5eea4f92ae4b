"""The part of a recipe that only detectors have. The defaults are EfficientDet's."""

from typing import Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from chest_datasets.errors import InputError
from chest_datasets.names import tidy

FINEST_LEVEL = 3


class Detection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    coarsest_level: int = Field(default=7, ge=5, le=7)
    anchor_scale: PositiveFloat = 4.0
    """The smallest anchor's side, in strides of its level."""
    octaves: PositiveInt = 3
    aspect_ratios: list[PositiveFloat] = Field(default=[1.0, 2.0, 0.5], min_length=1)
    match_iou: float = Field(default=0.5, gt=0, lt=1)
    focal_gamma: NonNegativeFloat = 1.5
    box_weight: NonNegativeFloat = 50.0
    image_weight: NonNegativeFloat = 0.0
    """The weight of a loss on each finding's best anchor, which learns from unboxed findings."""
    any_weight: NonNegativeFloat = 0.0
    """The weight of a loss on the score of any disease."""
    place_weight: NonNegativeFloat = 0.0
    """The weight of a loss on where a boxed finding is, given that the image has it."""
    mask_unboxed: bool = True
    """A finding that is listed for an image but not boxed is no negative there."""
    boxed_share: float = Field(default=0.65, gt=0, lt=1)
    """Boxed images are repeated until they are about this share of an epoch."""
    unboxed_share: float | None = Field(default=None, gt=0, lt=1)
    """The same for diseased images without a box. By default they are not repeated."""
    balance_views: bool = False
    """Repeat images until AP views are as common among the healthy as among the diseased."""
    absent_without: dict[str, list[str]] = {}
    """In training only: an unknown finding counts as absent where all of these are absent."""
    findings: list[str] | None = None
    """Report only these. The others are learned too, and reported as one ``Other Finding``."""
    suppression_iou: float = Field(default=0.5, gt=0, le=1)
    voting: bool = False
    """Move each kept box to the score-weighted mean of those that overlap it."""

    @model_validator(mode="after")
    def _healthy_images_get_a_share(self) -> Self:
        if self.boxed_share + (self.unboxed_share or 0) >= 1:
            raise ValueError("boxed_share and unboxed_share must add up to less than 1")
        return self

    @property
    def levels(self) -> range:
        return range(FINEST_LEVEL, self.coarsest_level + 1)

    @property
    def anchors_per_cell(self) -> int:
        return self.octaves * len(self.aspect_ratios)


def position_of(name: str, findings: list[str]) -> int:
    """Where a finding that a recipe names is among the data's."""
    known = list(map(tidy, findings))
    if tidy(name) not in known:
        raise InputError(f"the data has no finding {name!r}, only {', '.join(findings)}")
    return known.index(tidy(name))
