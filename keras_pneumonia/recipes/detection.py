"""The part of a recipe that only detectors have. The defaults are EfficientDet's."""

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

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
    mask_unboxed: bool = True
    """A finding that is listed for an image but not boxed is no negative there."""
    boxed_share: float = Field(default=0.65, gt=0, lt=1)
    """Boxed images are repeated until they are about this share of an epoch."""
    suppression_iou: float = Field(default=0.5, gt=0, le=1)
    voting: bool = False
    """Move each kept box to the score-weighted mean of those that overlap it."""

    @property
    def levels(self) -> range:
        return range(FINEST_LEVEL, self.coarsest_level + 1)

    @property
    def anchors_per_cell(self) -> int:
        return self.octaves * len(self.aspect_ratios)
